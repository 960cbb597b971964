# GitHub's own MCP server. A repository that the rules don't name counts as private, and as a stranger's.
# Tools that create or delete repositories, run workflows or hand work to another agent are left out.
server:
  sources: [github-mcp-server, api.githubcopilot.com]
destinations:
  github: {preset: github, key: GITHUB_PERSONAL_ACCESS_TOKEN}

x-public: &public {github.public: {one_of: [true]}}
x-trusted: &trusted {github.trusted: {one_of: [true]}}
x-anything: &anything {effect: read_only, output: untrusted, private: true}
x-talk: &talk
  - {when: *public, effect: read_only, output: untrusted, private: false}
  - *anything
x-code: &code
  - {when: *public, effect: read_only, output: untrusted, private: false}
  - {when: *trusted, effect: read_only, output: trusted, private: true}
  - *anything
x-own: &own {effect: read_only, output: trusted, private: true}
# What comes back is an id, or what was sent.
x-create: &create
  - {when: *public, effect: external_egress, output: trusted, private: false}
  - {when: *trusted, effect: internal_write, output: trusted, private: true}
  - {effect: external_egress, output: trusted, private: true}
x-change: &change
  - {when: *public, effect: external_egress, output: untrusted, private: false}
  - {when: *trusted, effect: internal_write, output: untrusted, private: true}
  - {effect: external_egress, output: untrusted, private: true}

tools:
  get_me: *own
  get_teams: *own
  get_team_members: *own

  issue_read:
    # Sub-issues may lie in another repository.
    - when: {<<: *public, $.method: {one_of: [get, get_comments, get_labels]}}
      effect: read_only
      private: false
    - *anything
  list_issues: *talk
  pull_request_read: *talk
  list_pull_requests: *talk
  get_discussion: *talk
  get_discussion_comments: *talk
  list_discussions: *talk
  get_label: *talk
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
  search_issues: *anything
  search_pull_requests: *anything
  search_repositories: *anything
  search_users: *anything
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
  issue_write: *create
  add_issue_comment: *create
  create_pull_request: *create
  update_pull_request: *create
  pull_request_review_write: *create
  add_comment_to_pending_review: *create
  create_branch: *create
  create_or_update_file: *create
  push_files: *create
  merge_pull_request: *create
  add_reply_to_pull_request_comment: *change
  update_pull_request_branch: *change
  delete_file: *change
  label_write: *change
  discussion_comment_write: {}
  sub_issue_write: {}
  projects_write: {}
  create_gist: {output: trusted}
  update_gist: {}
