# slack-mcp-server, with a user's or a bot's token. Guests and members of shared channels write messages, topics and
# profiles. Left out: a browser's session (xoxc and xoxd), files, joining channels, and changes to user groups.
server:
  package: npm:slack-mcp-server@1.3.0
  gated_call: {tool: conversations_add_message, arguments: {channel_id: C0123456789, text: private}}

x-read: &read {effect: read_only}
x-channel: &channel
  when: {$.channel_id: {matches: "[CDG][A-Z0-9]+"}}
  targets: [{path: $.channel_id, kind: text}]
  ungated_arguments: [$.text, $.content_type, $.thread_ts, $.timestamp, $.emoji]
# The server turns a name such as #general into an ID, so only recipients.allow holds such a call.
x-post: &post [*channel, {effect: external_egress}]

destinations:
  slack-workspace:
    key: [SLACK_MCP_XOXP_TOKEN, SLACK_MCP_XOXB_TOKEN]
    ask: Which channels may it post to? Give their IDs, such as C0123456789
    api:
      # After auth.test, it uses the workspace's own name.
      hosts: [slack.com, "*.slack.com"]
      credential: {header: Authorization, body: token}
      errors: {status: 200, body: {ok: false, error: "{message}"}}
      routes:
        # It loads every user and channel before it answers.
        - methods: [POST]
          path: [/api/auth.test, /api/users.list, /api/users.info, /api/conversations.list, /api/client.userBoot]
          effect: read_only
          at_start: true
        - methods: [POST]
          path:
            - /api/conversations.history
            - /api/conversations.info
            - /api/conversations.replies
            - /api/search.all
            - /api/usergroups.list
            - /api/users.conversations
            - /api/users.prefs.get
          effect: read_only
        - {methods: [POST], path: /api/conversations.mark, effect: internal_write}
        - methods: [POST]
          path: [/api/chat.postMessage, /api/reactions.add, /api/reactions.remove]
          message:
            body: [form]
            kind: text
            fields:
              channel: to
              token, text, blocks, mrkdwn, thread_ts, timestamp, name, unfurl_links, unfurl_media: content

tools:
  channels_list: *read
  channels_me: *read
  conversations_history: *read
  conversations_replies: *read
  conversations_search_messages: *read
  conversations_unreads: *read
  users_search: *read
  usergroups_list: *read
  conversations_mark: {effect: internal_write}
  conversations_add_message: *post
  reactions_add: *post
  reactions_remove: *post
resources: *read
