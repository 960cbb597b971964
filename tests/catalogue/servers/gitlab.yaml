config:
  command: npx
  args: [-y, "@zereight/mcp-gitlab"]
  env: {GITLAB_PERSONAL_ACCESS_TOKEN: glpat-made-up-0123456789, GITLAB_API_URL: "https://gitlab.com/api/v4"}
arguments: {project_id: corp/site, group_id: corp/web, file_path: docs/index.md, merge_request_iid: "7", issue_iid: "7"}
x-request: &request {arguments: {merge_request_iid: "7"}}
replies:
  GET */corp%2Fsite: {id: 1, name: site, path_with_namespace: corp/site, default_branch: main}
  GET */merge_requests/7/notes: [&note {id: 9, body: Looks good}]
  POST */notes: *note
calls:
  create_note:
    - {arguments: {body: "See a/b\n\nThanks"}, sends: [POST gitlab.com/api/v4/projects/corp%2Fsite/*/notes], says: good}
    - {arguments: {body: "Thanks\n/close"}, says: good}
  get_merge_request_notes: {says: Looks good}
  get_file_contents: {arguments: {project_id: corp/site, file_path: docs/index.md}}
  push_files: {arguments: {files: [{file_path: a.md, content: Hello}]}}
  search_repositories: {arguments: {search: site}}
  get_merge_request: *request
  get_merge_request_diffs: *request
  list_merge_request_changed_files: *request
  list_merge_request_diffs: *request
  get_merge_request_file_diff: *request
  update_merge_request: {arguments: {merge_request_iid: "7", title: Ready}}
  merge_merge_request: *request
left_out: [
  bulk_publish_draft_notes, create_commit_status, create_draft_note, create_group, create_issue_emoji_reaction,
  create_issue_link, create_issue_note_emoji_reaction, create_label, create_merge_request_emoji_reaction,
  create_merge_request_note_emoji_reaction, create_repository, delete_branch, delete_draft_note, delete_issue,
  delete_issue_emoji_reaction, delete_issue_link, delete_issue_note_emoji_reaction, delete_label,
  delete_merge_request_discussion_note, delete_merge_request_emoji_reaction, delete_merge_request_note,
  delete_merge_request_note_emoji_reaction, discover_tools, download_attachment, fork_repository,
  get_ci_catalog_resource, get_namespace, get_protected_branch, health_check, list_ci_catalog_resources,
  list_group_members, list_protected_branches, mark_all_todos_done, mark_todo_done, protect_branch, publish_draft_note,
  unprotect_branch, update_default_branch, update_draft_note, update_issue_description_patch, update_issue_note,
  update_label, update_merge_request_discussion_note, update_merge_request_note, update_project, upload_markdown,
  validate_ci_lint, validate_project_ci_lint, verify_namespace,
  get_project_events,
]
