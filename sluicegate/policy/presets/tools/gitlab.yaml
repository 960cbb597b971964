# @zereight/mcp-gitlab. Anyone may write in a public project, and read what is written there. Left out: making or
# configuring projects, groups and protected branches; uploads; linting, which fetches includes; and the tool sets that
# are off by default, such as variables.
server:
  package: npm:@zereight/mcp-gitlab@2.1.64
  env: {GITLAB_DISABLE_VERSION_CHECK: "true"}
  gated_call: {tool: create_issue, arguments: {project_id: stranger/site, title: private}}
destinations:
  gitlab:
    key: [--token, GITLAB_PERSONAL_ACCESS_TOKEN]
    host: [--api-url, GITLAB_API_URL]
    api:
      hosts: [gitlab.com]
      credential: {header: [Authorization, Private-Token]}
      errors: {body: {message: "{message}"}}
      # A project's name has %2F in it, which a {name} doesn't take, so no route can name its target.
      routes:
        - methods: [GET]
          path:
            - /api/v4/events
            - /api/v4/groups/**/iterations
            - /api/v4/groups/**/merge_requests
            - /api/v4/groups/**/projects
            - /api/v4/issues
            - /api/v4/merge_requests
            - /api/v4/namespaces
            - /api/v4/projects
            - /api/v4/projects/**/issues/**
            - /api/v4/projects/**/labels/**
            - /api/v4/projects/**/members
            - /api/v4/projects/**/members/all
            - /api/v4/projects/**/merge_requests/**
            - /api/v4/projects/**/repository/branches/**
            - /api/v4/projects/**/repository/commits/**
            - /api/v4/projects/**/repository/compare
            - /api/v4/projects/**/repository/files/**
            - /api/v4/projects/**/repository/tree
            - /api/v4/todos
            - /api/v4/user
            - /api/v4/users
            - /api/v4/users/*
            # One project. For an owner's token the answer may hold the runners' token, which get_project removes.
            - /api/v4/projects/*
            - /api/v4/projects/*%2F*
            - /api/v4/projects/*%2F*%2F*
            - /api/v4/projects/*%2F*%2F*%2F*
            - /api/v4/projects/*%2F*%2F*%2F*%2F*
          effect: read_only
        - methods: [POST]
          path:
            - /api/v4/projects/**/issues
            - /api/v4/projects/**/issues/*/notes
            - /api/v4/projects/**/issues/*/discussions/*/notes
            - /api/v4/projects/**/merge_requests
            - /api/v4/projects/**/merge_requests/*/approve
            - /api/v4/projects/**/merge_requests/*/unapprove
            - /api/v4/projects/**/merge_requests/*/notes
            - /api/v4/projects/**/merge_requests/*/discussions
            - /api/v4/projects/**/merge_requests/*/discussions/*/notes
            - /api/v4/projects/**/repository/branches
            - /api/v4/projects/**/repository/commits
        - {methods: [POST, PUT], path: /api/v4/projects/**/repository/files/**}
        - methods: [PUT]
          path:
            - /api/v4/projects/**/issues/*
            - /api/v4/projects/**/merge_requests/*
            - /api/v4/projects/**/merge_requests/*/merge
            - /api/v4/projects/**/merge_requests/*/discussions/*

x-read: &read {effect: read_only}
# It may run a pipeline, or act in another project, so it has no target that could be ungated.
x-write: &write {effect: external_egress}
# A line that starts with / is a quick action, such as /clone to another project.
x-plain: &plain {matches: '(?:[ \t]*(?:[^/\s][^\r\n]*)?(?:[\r\n]|$))*', text: true, absent: true}
x-project: &project [{path: $.project_id, kind: text}]
x-note: &note
  - when: {$.body: *plain}
    targets: *project
    ungated_arguments: [$.body, $.noteable_type, $.noteable_iid, $.issue_iid, $.merge_request_iid, $.discussion_id]
    supporting: [{methods: [POST], path: [/api/v4/projects/**/notes, /api/v4/projects/**/discussions]}]
  - *write

tools:
  get_merge_request_approval_state: *read
  get_merge_request_conflicts: *read
  list_merge_request_pipelines: *read
  search_repositories: *read
  get_file_contents: *read
  get_branch: *read
  list_branches: *read
  get_merge_request: *read
  get_merge_request_diffs: *read
  list_merge_request_changed_files: *read
  list_merge_request_diffs: *read
  get_merge_request_file_diff: *read
  list_merge_request_versions: *read
  get_merge_request_version: *read
  get_branch_diffs: *read
  mr_discussions: *read
  get_merge_request_discussion: *read
  get_merge_request_note: *read
  get_merge_request_notes: *read
  get_draft_note: *read
  list_draft_notes: *read
  list_merge_request_emoji_reactions: *read
  list_merge_request_note_emoji_reactions: *read
  list_issue_emoji_reactions: *read
  list_issue_note_emoji_reactions: *read
  list_issues: *read
  my_issues: *read
  get_issue: *read
  list_todos: *read
  list_issue_links: *read
  list_issue_discussions: *read
  get_issue_link: *read
  list_namespaces: *read
  get_project: *read
  list_projects: *read
  list_project_members: *read
  list_labels: *read
  get_label: *read
  list_group_projects: *read
  get_repository_tree: *read
  list_merge_requests: *read
  list_group_merge_requests: *read
  get_users: *read
  get_user: *read
  whoami: *read
  list_commits: *read
  get_commit: *read
  get_commit_diff: *read
  get_file_blame: *read
  list_commit_statuses: *read
  list_group_iterations: *read
  list_events: *read
  create_issue:
    - when: {$.description: *plain}
      targets: *project
      ungated_arguments: [$.title, $.description, $.labels, $.issue_type]
      supporting: [{methods: [POST], path: /api/v4/projects/**/issues}]
    - *write
  create_note: *note
  create_issue_note: *note
  create_merge_request_note: *note
  create_merge_request_thread: *note
  create_merge_request_discussion_note: *note
  update_issue: *write
  create_branch: *write
  create_or_update_file: *write
  push_files: *write
  create_merge_request: *write
  update_merge_request: *write
  resolve_merge_request_thread: *write
  approve_merge_request: *write
  unapprove_merge_request: *write
  merge_merge_request: *write
