config: {command: npx, args: ["@sentry/mcp-server"], env: {SENTRY_ACCESS_TOKEN: made-up-sentry-0123456789}}
arguments: {organizationSlug: corp}
x-issue: &issue
  {id: "7", shortId: SITE-1, title: Division by zero, firstSeen: null, lastSeen: null, count: 1, userCount: 1,
   permalink: "https://corp.sentry.io/issues/7/", project: {id: "1", slug: site, name: Site}, status: unresolved,
   culprit: null}
x-named: &named {organizationSlug: corp, issueId: SITE-1}
replies:
  GET sentry.io/api/0/organizations/corp/issues/: [*issue]
  GET */issues/SITE-1/: *issue
  PUT */issues/SITE-1/: {<<: *issue, status: resolved}
  POST */notes/: {id: "9", type: note, dateCreated: "2030-01-31T17:00:00Z", data: {text: Seen}}
  GET */events/latest/:
    {id: e1, type: error, title: Division by zero, message: null, culprit: null, entries: [],
     dateCreated: "2030-01-31T17:00:00Z"}
  GET */autofix/: {autofix: null}
  POST */autofix/: {status: 402, body: {detail: No budget}}
calls:
  search_issues: {sends: [GET sentry.io/api/0/organizations/corp/issues/], says: Division by zero}
  update_issue: {arguments: {<<: *named, status: resolved, reason: Fixed}, says: resolved}
  get_sentry_resource: {arguments: {url: "https://sentry.io/organizations/corp/issues/SITE-1/"}, says: by zero}
  analyze_issue_with_seer: {arguments: *named}
  search_sentry_tools: {sends: []}
  execute_sentry_tool:
    - {arguments: {name: whoami}, sends: [GET sentry.io/api/0/auth/]}
    - {arguments: {name: find_releases, arguments: {organizationSlug: corp, regionUrl: "https://de.sentry.io"}}}
    - {arguments: {name: get_issue_activity, arguments: *named}}
    - {arguments: {name: add_issue_note, arguments: {<<: *named, text: Seen}}, sends: [POST */issues/SITE-1/notes/]}
refused:
  - {tool: execute_sentry_tool, arguments: {name: find_dsns}, reason: argument_not_allowed}
