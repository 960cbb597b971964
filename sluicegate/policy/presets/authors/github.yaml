# Where GitHub says who wrote an issue, a comment or a review, for the destination preset and the tool presets.

# An association holds for one repository, and anyone is the OWNER of their own. So the account that has it is tested too.
x-member: &member
  $.html_url: {matches: 'https://[^/]+/(?P<author>[^/]+)/.*', in: []}
  $.author_association: {one_of: [OWNER, MEMBER, COLLABORATOR]}
  # An app's login ends in [bot].
  $.user.login: {matches: '[\w-]+'}
  $.performed_via_github_app: {absent: true}
  $.body: {without: '(?m)^\s*>', absent: true}
  # Not a parent, a pinned comment, a closing pull request or a diff, which have authors of their own.
  $:
    fits:
      id, node_id, number, title, body, state, state_reason, locked, active_lock_reason, draft, comments, score: plain
      url, html_url, repository_url, labels_url, comments_url, events_url, timeline_url, issue_url: plain
      pull_request_url, parent_issue_url, commit_id, author_association, performed_via_github_app: plain
      created_at, updated_at, closed_at, submitted_at, issue_type, has_parent, has_children: plain
      user, assignee, assignees, closed_by, labels, milestone, type, reactions, pull_request, _links: any
      sub_issues_summary, issue_dependencies_summary: any
      closed_by_pull_requests: {total_count: plain, references: {}}
      pinned_comment, pin, issue_field_values: {}
post: &post
  trusted_when: *member
  show: {$.id: integer, $.number: integer, $.state: {one_of: [open, closed]}, $.created_at: time, $.updated_at: time}
posts: {<<: *post, items: "$[*]"}
found: {<<: *post, items: "$.items[*]", around: {$.incomplete_results: boolean}}
