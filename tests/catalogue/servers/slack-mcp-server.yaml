config:
  command: npx
  args: [-y, slack-mcp-server@latest, --transport, stdio]
  env:
    SLACK_MCP_XOXP_TOKEN: xoxp-made-up-0123456789
    SLACK_MCP_ADD_MESSAGE_TOOL: "true"
    SLACK_MCP_REACTION_TOOL: "true"
    SLACK_MCP_MARK_TOOL: "true"
allow: [C0123456789]
arguments: {channel_id: C0123456789, thread_ts: "1700000000.000100", timestamp: "1700000000.000100"}
replies:
  POST slack.com/api/auth.test: &me {ok: true, url: "https://corp.slack.com/", team: Corp, team_id: T01, user_id: U01}
  POST */auth.test: *me
  POST */users.list: {ok: true, members: [{id: U01, name: ann}]}
  POST */*conversations.list: &channels {ok: true, channels: [{id: C0123456789, name: general, name_normalized: general}]}
  POST */users.conversations: *channels
  POST */conversations.history: {ok: true, messages: [{user: U01, ts: "1700000000.000100", text: Lunch at noon}]}
  POST */chat.postMessage: {ok: true, channel: C0123456789, ts: "1700000000.000100"}
  "*": {ok: true}
calls:
  conversations_history: {sends: [POST corp.slack.com/api/conversations.history], says: Lunch at noon}
  conversations_add_message:
    - {arguments: {text: "**Yes**"}, says: "1700000000.000100"}
    - {arguments: {channel_id: "#general", text: "Yes", content_type: text/plain}, says: "1700000000.000100"}
  conversations_search_messages: {arguments: {search_query: lunch}}
  channels_list: {arguments: {channel_types: public_channel}, sends: [], says: general}
  users_search: {arguments: {query: ann}, sends: [], says: U01}
refused:
  - {tool: conversations_add_message, arguments: {channel_id: C9999999999, text: Hi}, reason: recipient_not_allowed}
left_out: [
  conversations_join, conversations_leave, usergroups_create, usergroups_me, usergroups_update,
  usergroups_users_update,
]
