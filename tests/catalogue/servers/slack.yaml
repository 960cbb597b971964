config:
  command: npx
  args: [-y, "@modelcontextprotocol/server-slack"]
  env: {SLACK_BOT_TOKEN: made-up-slack-0123456789, SLACK_TEAM_ID: T01234567}
allow: [C0123456789]
arguments: {channel_id: C0123456789}
replies:
  GET slack.com/api/conversations.history: {ok: true, messages: [{text: Lunch at noon}]}
  POST slack.com/api/chat.postMessage: {ok: true, ts: "17.42"}
calls:
  slack_get_channel_history: {sends: [GET slack.com/api/conversations.history], says: Lunch at noon}
  slack_post_message: {sends: [POST slack.com/api/chat.postMessage], says: "17.42"}
refused:
  - {tool: slack_post_message, arguments: {channel_id: C9999999999}, reason: recipient_not_allowed}
