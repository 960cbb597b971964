# Slack's Web API. Left out: invitations, opening conversations and public links; and incoming webhooks and file
# uploads, whose URLs are credentials that could belong to any workspace.
hosts: [slack.com, www.slack.com, slack-gov.com]
credential: {header: Authorization, query: token, body: token}
errors:
  # The Node SDK retries any other status for half an hour.
  status: 200
  body: {ok: false, error: "{message}"}

routes:
  - methods: [GET, POST]
    path:
      - /api/chat.postMessage
      - /api/chat.postEphemeral
      - /api/chat.scheduleMessage
      - /api/chat.meMessage
      - /api/chat.update
      - /api/chat.startStream
      - /api/chat.appendStream
      - /api/chat.stopStream
      - /api/reactions.add
    effect: external_egress
    output: trusted
    private: false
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
  - {methods: [GET, POST], path: /api/auth.test, effect: read_only, output: trusted, private: false}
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
