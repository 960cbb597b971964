# Where Slack says who wrote a message, for the destination preset and the tool preset.

# Not a message with attachments (link previews, shared messages), files or a subtype, nor one that an app posted.
messages:
  items: $.messages[*]
  trusted_when:
    $.user: {in: []}
    "$.reactions[*].users[*]": {in: [], absent: true}
    $.text: {without: '(?m)^\s*(>|&gt;)'}
    $:
      fits:
        type, user, text, ts, client_msg_id, team, thread_ts, parent_user_id, is_locked, subscribed, last_read: plain
        reply_count, reply_users, reply_users_count, latest_reply, is_starred, pinned_to: plain
        blocks: {type: rich_text, block_id: plain, elements: any}
        edited: {"user, ts": plain}
        pinned_info: {"channel, pinned_by, pinned_ts": plain}
        reactions: {"name, users, count": plain}
  show: {$.ts: time, $.thread_ts: time, $.user: {pattern: "[UW][A-Z0-9]{8,12}"}, $.reply_count: integer}
  around:
    $.pin_count: integer
    $.is_limited: boolean
    $.oldest: time
    $.latest: time
    $.channel_actions_ts: time
    $.channel_actions_count: integer
    $.response_metadata.next_cursor: cursor
