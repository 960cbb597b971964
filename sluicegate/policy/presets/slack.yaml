# Slack's Web API. Left out: invitations, opening conversations and public links; and incoming webhooks and file
# uploads, whose URLs are credentials that could belong to any workspace.
hosts: [slack.com, www.slack.com, slack-gov.com]
credential: {header: Authorization, query: token, body: token}
errors:
  # The Node SDK retries any other status for half an hour.
  status: 200
  body: {ok: false, error: "{message}"}

x-send: &send
  methods: [GET, POST]
  effect: external_egress
  message:
    body: [json, form, multipart, query]
    kind: text
    query: [token]
    fields:
      channel: to
      token, team_id, text, markdown_text, blocks, attachments, chunks, metadata, file_ids: content
      ts, thread_ts, timestamp, name, reply_broadcast, post_at, user, recipient_user_id, recipient_team_id: content
      as_user, username, icon_emoji, icon_url, link_names, mrkdwn, parse, container_id: content
      unfurl_links, unfurl_media, unfurl_app_links, unfurled_attachments: content
      task_display_mode, session_status, current_draft_last_updated_ts: content
x-receipt: &receipt {<<: *send, output: trusted, private: false}
x-posts: &posts [/api/chat.postMessage, /api/chat.scheduleMessage]
x-off: &off {one_of: [false, "False", 0, ""], absent: true}

routes:
  # A post comes back as it was stored. A broadcast reply then holds the thread's first message, and a shared file its
  # title and first lines.
  - <<: *receipt
    methods: [POST]
    path: *posts
    when: {$.reply_broadcast: *off, $.file_ids: {absent: true}}
  - <<: *receipt
    methods: [GET]
    path: *posts
    when: {query.reply_broadcast: *off, query.file_ids: {absent: true}}
  - {<<: *send, path: *posts}
  # An edited message comes back with the attachments, link previews and files that it already had.
  - {<<: *send, path: /api/chat.update}
  - <<: *receipt
    path:
      - /api/chat.postEphemeral
      - /api/chat.meMessage
      - /api/chat.startStream
      - /api/chat.appendStream
      - /api/chat.stopStream
      - /api/reactions.add
  - {methods: [GET, POST], path: /api/auth.test, effect: read_only, output: trusted, private: false}
  - methods: [GET, POST]
    path: [/api/conversations.history, /api/conversations.replies]
    effect: read_only
    output: slack.messages
  # Guests and members of shared channels write messages, names, topics and profiles.
  - methods: [GET, POST]
    path:
      - /api/conversations.list
      - /api/conversations.info
      - /api/conversations.history
      - /api/conversations.replies
      - /api/conversations.members
      - /api/users.list
      - /api/users.info
      - /api/users.conversations
      - /api/users.lookupByEmail
      - /api/users.profile.get
      - /api/team.info
      - /api/reactions.get
      - /api/search.messages
      - /api/chat.getPermalink
    effect: read_only
    output: untrusted
    private: true
