# mcp-atlassian, for Jira and Confluence with an API token or a personal token. Customers and guests write issues,
# comments and pages, and get mail about them, so whatever adds text counts as egress. Left out: attachments, which are
# served from other hosts or read from the server's own files, permissions, forms, service desks and bulk changes.
server:
  package: pypi:mcp-atlassian@0.23.1
  sources: ["image:ghcr.io/sooperset/mcp-atlassian"]
  env: {FASTMCP_CHECK_FOR_UPDATES: "off"}
  ask_authors: Whose tickets and comments do you trust? Give domains, addresses or account IDs, such as corp.example
  gated_call: {tool: jira_add_comment, arguments: {issue_key: OPS-1, body: private}}
destinations:
  atlassian:
    host: [JIRA_URL, --jira-url]
    key: [JIRA_API_TOKEN, JIRA_PERSONAL_TOKEN, --jira-token, --jira-personal-token]
    api:
      credential: {header: Authorization, refuse: {query: [os_username, os_password, jwt]}}
      errors: {body: {message: "{message}", errorMessages: ["{message}"]}}
      # A site may stand under a path of its own, as Confluence does under /wiki.
      routes:
        - methods: [GET]
          path:
            - /**/rest/api/*/field/**
            - /**/rest/api/*/issue/**
            - /**/rest/api/*/issueLinkType
            - /**/rest/api/*/myself
            - /**/rest/api/*/project
            - /**/rest/api/*/project/*
            - /**/rest/api/*/project/*/components
            - /**/rest/api/*/project/*/versions
            - /**/rest/api/*/projects/picker
            - /**/rest/api/*/search
            - /**/rest/api/*/search/jql
            - /**/rest/api/*/user
            - /**/rest/api/*/user/**/search
            - /**/rest/agile/1.0/board/**
            - /**/rest/agile/1.0/sprint/**
            - /**/rest/dev-status/1.0/issue/*
            - /**/rest/api/analytics/content/*/views
            - /**/rest/api/content/**
            - /**/rest/api/group/*/member
            - /**/rest/api/search
            - /**/rest/api/search/user
            - /**/rest/api/template/*
            - /**/rest/api/user
            - /**/rest/api/user/current
            - /wiki/api/v2/pages/**
            - /wiki/api/v2/footer-comments/*
            - /wiki/api/v2/spaces
            - /wiki/api/v2/spaces/*
          effect: read_only
        - methods: [POST]
          path: [/**/rest/api/*/search, /**/rest/api/*/search/jql, /**/rest/api/*/changelog/bulkfetch]
          effect: read_only

        - {methods: [POST], path: /**/rest/api/*/issue, targets: [{path: $.fields.project.key, kind: text}]}
        - methods: [POST]
          path: "/**/rest/api/*/issue/{id}/comment"
          targets: &id [{path: path.id, kind: text}]
        - {methods: [POST], path: "/**/rest/servicedeskapi/request/{id}/comment", targets: *id}
        - {methods: [POST], path: "/**/rest/api/*/issue/{id}/transitions", targets: *id}
        - {methods: [POST], path: "/**/rest/api/*/issue/{id}/worklog", targets: *id}
        - {methods: [POST], path: "/**/rest/api/*/issue/{id}/remotelink", targets: *id}
        - {methods: [PUT], path: "/**/rest/api/*/issue/{id}/comment/*", targets: *id}
        - {methods: [PUT], path: "/**/rest/api/*/issue/{id}/assignee", targets: *id}
        - {methods: [PUT], path: "/**/rest/api/*/issue/{id}", targets: *id}
        - {methods: [DELETE], path: "/**/rest/api/*/issue/{id}", effect: internal_write, targets: *id}
        - {methods: [POST], path: /**/rest/api/*/issueLink}
        - {methods: [DELETE], path: /**/rest/api/*/issueLink/*, effect: internal_write}
        - methods: [POST]
          path:
            - /**/rest/agile/1.0/sprint
            - /**/rest/agile/1.0/sprint/*
            - /**/rest/agile/1.0/sprint/*/issue
            - /**/rest/agile/1.0/backlog/issue
            - /**/rest/api/*/version
          effect: internal_write

        - methods: [POST]
          path: /**/rest/api/content
          targets: [{path: $.space.key, kind: text}, {path: $.container.id, kind: text}]
        - {methods: [PUT], path: "/**/rest/api/content/{id}", targets: *id}
        - {methods: [DELETE], path: "/**/rest/api/content/{id}", effect: internal_write, targets: *id}
        - {methods: [POST], path: "/**/rest/api/content/{id}/label", effect: internal_write, targets: *id}
        # A page's emoji and width.
        - methods: [POST, PUT, DELETE]
          path: &looks /**/rest/api/content/*/property/**
          effect: internal_write
  confluence:
    host: [CONFLUENCE_URL, --confluence-url]
    key: [CONFLUENCE_API_TOKEN, CONFLUENCE_PERSONAL_TOKEN, --confluence-token, --confluence-personal-token]
    preset: atlassian

x-read: &read {effect: read_only}
x-internal: &internal {effect: internal_write}
# Not `fields`, which can name anyone or any URL, nor `public`, which shows a comment to the customer.
x-issue: &issue
  targets: [{path: $.issue_key, kind: text}]
  ungated_arguments: [$.body, $.comment, $.comment_id, $.transition_id, $.time_spent, $.started]
x-page: &page
  targets: [{path: $.page_id, kind: text}]
  ungated_arguments: &text [$.title, $.content, $.content_format, $.body, $.heading_text, $.new_content, $.name]
# This would have the server read one of its own files and send it.
x-no-file: &no-file {$.content_file: {absent: true}}

# Anyone can choose a display name. Jira leaves the address out unless the profile shows it, and the ID is always there.
x-own-words: &own-words {without: '(?m)^\s*(>|bq\. )|\{quote\}|Created via e-mail received from', absent: true}
x-ticket: &ticket
  trusted_when:
    $.reporter: {by: [$.email, $.account_id, $.key], in: []}
    "$.comments[*]": {by: [$.author.email, $.author.account_id, $.author.key], in: [], absent: true}
    $.description: *own-words
    "$.comments[*].body": *own-words
    # Not links, parents, subtasks, attachments, work logs, changes or custom fields, which have authors of their own.
    $:
      fits:
        id, key, url, browse_url, summary, description, labels, components, versions, fix_versions: plain
        created, updated, duedate, resolutiondate: plain
        status, issue_type, priority, resolution, project, assignee, reporter: any
        comments: {"id, body, created, updated": plain, author: any}
  show: {$.id: identifier, $.key: identifier, $.created: time, $.updated: time}
x-tickets: &tickets
  - <<: *read
    output: {<<: *ticket, items: "$.issues[*]", around: {$.next_page_token: cursor}}
    remember: &links {trusted_links: {links_in: $, trusted_only: true}}
  - *read
x-named: &named {jira_issues: {argument: $.issue_key}}
x-comment: &comment {<<: *issue, ungated: [{remembered: jira_issues, uses: 10}]}

tools:
  jira_search: *tickets
  jira_search_fields: *read
  jira_search_projects: *read
  jira_search_assignable_users: *read
  jira_batch_get_changelogs: *read
  jira_get_issue:
    - {<<: *read, output: *ticket, remember: {<<: [*named, *links]}}
    - {<<: *read, remember: *named}
  jira_get_issue_dates: *read
  jira_get_issue_sla: *read
  jira_get_issue_watchers: *read
  jira_get_issue_development_info: *read
  jira_get_issues_development_info: *read
  jira_get_transitions: *read
  jira_get_worklog: *read
  jira_get_link_types: *read
  jira_get_create_fields: *read
  jira_get_field_options: *read
  jira_get_user_profile: *read
  jira_get_all_projects: *read
  jira_get_project_components: *read
  jira_get_project_epic_hierarchy: *read
  jira_get_project_fields: *read
  jira_get_project_issue_types: *read
  jira_get_project_issues: *tickets
  jira_get_project_versions: *read
  jira_get_cross_project_dependencies: *read
  jira_get_agile_boards: *read
  jira_get_board_issues: *tickets
  jira_get_sprints_from_board: *read
  jira_get_sprint_issues: *tickets
  jira_create_issue:
    - when:
        $.issue_type: {one_of: [Task, Bug, Story]}
        $.assignee: {absent: true}
        $.additional_fields: {absent: true}
      targets: [{path: $.project_key, kind: text}]
      ungated_arguments: [$.summary, $.issue_type, $.description, $.components]
    # It goes on to change the new issue, whose key no call can name.
    - {}
  jira_update_issue:
    <<: *issue
    require: {$.attachments: {absent: true}}
    supporting: [{methods: [PUT], path: /**/rest/api/*/issue/*}]
  jira_transition_issue: *issue
  jira_assign_issue: *issue
  jira_add_comment:
    # The receipt is the new comment.
    - <<: *comment
      when: {$.public: {absent: true}}
      output: {trusted_when: {$.id: {matches: '\d+'}, $: {fits: {"id, body, created, author": plain}}}}
    - *comment
  jira_edit_comment: *issue
  jira_add_worklog: *issue
  jira_create_remote_issue_link: *issue
  jira_delete_issue: {<<: [*issue, *internal]}
  jira_link_to_epic: {}
  jira_create_issue_link: {}
  jira_remove_issue_link: *internal
  jira_create_sprint: *internal
  jira_update_sprint: *internal
  jira_add_issues_to_sprint: *internal
  jira_move_issues_to_backlog: *internal
  jira_create_version: *internal

  confluence_search: *read
  confluence_search_user: *read
  confluence_list_page_templates: *read
  confluence_get_page: *read
  confluence_get_page_children: *read
  confluence_get_page_diff: *read
  confluence_get_page_history: *read
  confluence_get_page_template: *read
  confluence_get_page_views: *read
  confluence_get_space_page_tree: *read
  confluence_get_comments: *read
  confluence_get_inline_comments: *read
  confluence_get_labels: *read
  confluence_get_attachments: *read
  confluence_create_page:
    targets: [{path: $.space_key, kind: text}]
    ungated_arguments: *text
    require: *no-file
    supporting: &set-looks [{path: *looks}]
  confluence_update_page: {<<: *page, require: *no-file, supporting: *set-looks}
  confluence_update_page_section: {<<: *page, supporting: *set-looks}
  confluence_add_comment: *page
  confluence_add_label: {<<: [*page, *internal]}
  confluence_delete_page: {<<: [*page, *internal]}
