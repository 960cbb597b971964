config:
  command: uvx
  args: [mcp-atlassian]
  env:
    JIRA_URL: https://corp.atlassian.net
    JIRA_USERNAME: bot@corp.example
    JIRA_API_TOKEN: made-up-atlassian-0123456789
    CONFLUENCE_URL: https://corp.atlassian.net/wiki
    CONFLUENCE_USERNAME: bot@corp.example
    CONFLUENCE_API_TOKEN: made-up-atlassian-0123456789
arguments: {
  project_key: OPS, issue_key: OPS-1, issue_keys: OPS-1, epic_key: OPS-2, inward_issue_key: OPS-1,
  outward_issue_key: OPS-2, issue_type: Task, board_id: "1", sprint_id: "1", transition_id: "1", time_spent: 1h,
  start_date: "2040-01-01T00:00:00Z", end_date: "2040-01-15T00:00:00Z", page_id: "42", space_key: OPS,
}
replies:
  GET */user/*search: [{accountId: a1, displayName: Ann, emailAddress: ann@corp.example}]
  GET */issue/OPS-2: {id: "2", key: OPS-2, fields: {issuetype: {name: Epic}}}
  GET */transitions: {transitions: [{id: "1", name: Done, to: {name: Done}}]}
  GET */field: []
  "*": {
    id: "42", key: OPS-1, type: page, title: Handbook, fields: {summary: The printer is on fire}, version: {number: 1},
    body: {storage: {value: "<h1>Intro</h1><p>Old</p>"}, view: {value: Noted}}, space: {key: OPS}, ancestors: [],
    results: [], values: [], issues: [], lastUpdated: {number: 1},
  }
calls:
  jira_create_issue:
    - {says: OPS-1}
    - {arguments: {assignee: ann@corp.example, additional_fields: '{"labels": ["a"]}'}, says: OPS-1}
  jira_get_issue: {says: on fire}
  jira_add_comment: {sends: [POST corp.atlassian.net/rest/api/3/issue/OPS-1/comment], says: "42"}
  jira_update_issue: {arguments: {fields: '{"summary": "New", "assignee": "ann@corp.example"}'}, says: OPS-1}
  jira_transition_issue: {arguments: {comment: Done}, says: OPS-1}
  jira_add_worklog: {arguments: {original_estimate: 2h}}
  jira_search_assignable_users: {arguments: {project_key: OPS}}
  confluence_get_page: {arguments: {page_id: "42"}, says: Handbook}
  confluence_create_page: {arguments: {content: Hello, emoji: "📝", page_width: full-width}, says: Handbook}
  confluence_update_page: {arguments: {content: Hello, emoji: "📝"}, says: Handbook}
  confluence_update_page_section: {arguments: {heading_text: Intro}, says: Handbook}
refused:
  - {tool: confluence_create_page, arguments: {content_file: /etc/passwd}, reason: argument_not_allowed}
left_out: [
  confluence_add_inline_comment, confluence_check_content_permissions, confluence_copy_page,
  confluence_create_page_from_template, confluence_delete_attachment, confluence_download_attachment,
  confluence_download_content_attachments, confluence_get_page_images, confluence_get_page_restrictions,
  confluence_get_space_permissions, confluence_move_page, confluence_reply_to_comment,
  confluence_set_page_restrictions, confluence_upload_attachment, confluence_upload_attachments, jira_add_watcher,
  jira_batch_create_issues, jira_batch_create_versions, jira_create_customer_request, jira_download_attachments,
  jira_get_issue_images, jira_get_issue_proforma_forms, jira_get_proforma_form_details, jira_get_queue_issues,
  jira_get_request_type_fields, jira_get_request_types, jira_get_service_desk_for_project,
  jira_get_service_desk_queues, jira_move_issue, jira_remove_watcher, jira_update_proforma_form_answers,
  jira_update_version,
]
