# @modelcontextprotocol/server-slack. Guests and members of shared channels write messages, topics and profiles.
server:
  package: npm:@modelcontextprotocol/server-slack@2025.4.25
  sources: ["image:docker.io/mcp/slack"]
  ask_authors: Whose messages do you trust? Give their member IDs, such as U0123456789
  gated_call: {tool: slack_post_message, arguments: {channel_id: C0123456789, text: private}}
destinations:
  slack:
    preset: slack
    key: SLACK_BOT_TOKEN
    ask: Which channels may it post to? Give their IDs, such as C0123456789

x-read: &read {effect: read_only, output: untrusted, private: true}
x-messages: &messages
  - {<<: *read, output: slack.messages, remember: {trusted_links: {links_in: $, trusted_only: true}}}
  - *read
# The receipt repeats only what was sent.
x-post: &post
  effect: external_egress
  output: trusted
  private: false
  targets: [{path: $.channel_id, kind: text}]
  ungated_arguments: [$.text, $.thread_ts, $.timestamp, $.reaction]

tools:
  slack_list_channels: *read
  slack_get_channel_history: *messages
  slack_get_thread_replies: *messages
  slack_get_users: *read
  slack_get_user_profile: *read
  slack_post_message: *post
  slack_reply_to_thread: *post
  slack_add_reaction: *post
