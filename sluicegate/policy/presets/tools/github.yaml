# GitHub's own MCP server. A repository that the rules don't name counts as private, and as a stranger's.
# Tools that create or delete repositories, run workflows or hand work to another agent are left out, and so are
# those for security alerts.
server:
  sources: [github-mcp-server, api.githubcopilot.com, "image:ghcr.io/github/github-mcp-server"]
  ask_authors: Whose members and collaborators do you trust? Give your GitHub organizations or users, such as corp
destinations:
  github: {preset: github, key: GITHUB_PERSONAL_ACCESS_TOKEN}

# The server puts these into a URL, where a dot segment would lead to another repository.
x-stays: &stays
  $.path: &no-dots {matches: '(/*([^/.%]|\.[^/.%])[^/]*)*/*\.?', absent: true}
  $.ref: *no-dots
  $.sha: *no-dots
  $.tag: *no-dots
  $.tree_sha: *no-dots
  $.branch: *no-dots
  $.from_branch: *no-dots
x-public: &public {<<: *stays, github.public: {one_of: [true]}}
x-trusted: &trusted {<<: *stays, github.trusted: {one_of: [true]}}
x-anything: &anything {effect: read_only, output: untrusted, private: true}
x-talk: &talk
  - &open {when: *public, effect: read_only, output: untrusted, private: false}
  - *anything
x-code: &code
  - {when: *public, effect: read_only, output: untrusted, private: false}
  - {when: *trusted, effect: read_only, output: trusted, private: true}
  - *anything
x-by-author: &by-author {effect: read_only, remember: {trusted_links: {links_in: $, trusted_only: true}}}
x-own: &own {effect: read_only, output: trusted, private: true}
# What comes back is an id, or what was sent.
x-create: &create
  - &create-public {when: *public, effect: external_egress, output: trusted, private: false}
  - &create-trusted {when: *trusted, effect: internal_write, output: trusted, private: true}
  # A GraphQL mutation counts as this too, since it names its repository by an opaque id.
  - &create-anywhere {effect: external_egress, output: trusted, private: true}
x-change: &change
  - &change-public {when: *public, effect: external_egress, output: untrusted, private: false}
  - {when: *trusted, effect: internal_write, output: untrusted, private: true}
  - &change-anywhere {effect: external_egress, output: untrusted, private: true}

tools:
  get_me: *own
  get_teams:
    # Another user's organizations may be anyone's.
    - {<<: *own, when: {$.user: {absent: true}}}
    - *anything
  get_team_members: *own

  issue_read:
    - {<<: *by-author, when: {$.method: {one_of: [get]}}, output: github.post}
    - {<<: *by-author, when: {<<: *public, $.method: {one_of: [get_comments]}}, output: github.posts, private: false}
    - {<<: *by-author, when: {$.method: {one_of: [get_comments]}}, output: github.posts}
    # A parent, a sub-issue or a closing pull request may lie in another repository, and get shows their titles.
    - when: {<<: *public, $.method: {one_of: [get_comments, get_labels]}}
      effect: read_only
      private: false
    - *anything
  list_issues: *talk
  pull_request_read:
    - <<: *by-author
      when: {<<: *public, $.method: &discussion {one_of: [get_comments, get_reviews]}}
      output: github.posts
      private: false
    - {<<: *by-author, when: {$.method: *discussion}, output: github.posts}
    - *open
    - *anything
  list_pull_requests: *talk
  get_discussion: *talk
  get_discussion_comments: *talk
  list_discussions: *talk
  list_discussion_categories: *talk
  get_label: *talk
  list_label: *talk
  list_issue_types: *talk
  get_latest_release: *talk

  get_file_contents: *code
  get_repository_tree: *code
  get_file_blame: *code
  get_commit: *code
  list_commits: *code
  list_branches: *code
  list_tags: *code
  get_tag: *code

  search_code: *anything
  search_issues: [{<<: *by-author, output: github.found}, *anything]
  search_pull_requests: *anything
  search_repositories: *anything
  search_commits: *anything
  search_users: *anything
  search_orgs: *anything
  find_duplicate: *anything
  issue_dependency_read: *anything
  list_issue_fields: *anything
  list_repository_collaborators: *anything
  list_releases: *anything
  get_release_by_tag: *anything
  get_gist: *anything
  list_gists: *anything
  list_notifications: *anything
  get_notification_details: *anything
  list_starred_repositories: *anything
  projects_get: *anything
  projects_list: *anything
  actions_get: *anything
  actions_list: *anything
  get_job_logs: *anything

  create_issue: *create
  issue_write:
    - *create-public
    - {<<: *create-trusted, when: {<<: *trusted, $.method: {one_of: [create]}}}
    - *create-anywhere
  add_issue_comment: *create
  create_pull_request: *create
  update_pull_request:
    - *create-public
    - {<<: *create-trusted, when: {<<: *trusted, $.draft: {absent: true}}}
    - *create-anywhere
  pull_request_review_write: [*create-public, *create-anywhere]
  add_comment_to_pending_review: [*create-public, *create-anywhere]
  create_branch: *create
  # Asked to replace a symbolic link, it answers with the link's target, which can be any text.
  create_or_update_file:
    - *create-trusted
    - {<<: *create-public, when: {<<: *public, $.sha: {absent: true}}}
    - *change-public
    - {<<: *create-anywhere, when: {$.sha: {absent: true}}}
    - *change-anywhere
  push_files: *create
  merge_pull_request: *create
  add_reply_to_pull_request_comment: *change
  update_pull_request_branch: *change
  delete_file: *change
  label_write: [*change-public, *change-anywhere]
  discussion_comment_write: {}
  sub_issue_write: {}
  projects_write: {}
  create_gist: {output: trusted}
  update_gist: {}
