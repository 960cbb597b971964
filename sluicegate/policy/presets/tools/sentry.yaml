# @sentry/mcp-server. Whoever uses a product writes its events. Left out: client keys (DSNs), projects and teams, whose
# creation returns a key, uptime monitors, which fetch a URL, and the documentation search.
server:
  package: npm:@sentry/mcp-server@0.39.0
  sources: [mcp.sentry.dev]
  gated_call: {tool: update_issue, arguments: {issueId: SITE-1}}
destinations:
  sentry:
    key: [SENTRY_ACCESS_TOKEN, --access-token]
    host: [--url, --host, SENTRY_URL, SENTRY_HOST]
    api:
      hosts: [sentry.io, us.sentry.io, de.sentry.io]
      credential: {header: Authorization}
      errors: {body: {detail: "{message}"}}
      routes:
        - methods: [GET]
          path:
            - /api/0/auth
            - /api/0/organizations
            - /api/0/organizations/*
            - /api/0/organizations/*/agents/conversations/**
            - /api/0/organizations/*/dashboards/**
            - /api/0/organizations/*/events/**
            - /api/0/organizations/*/issues/**
            - /api/0/organizations/*/monitors/**
            - /api/0/organizations/*/preprodartifacts/snapshots/**
            - /api/0/organizations/*/profiling/*
            - /api/0/organizations/*/projects
            - /api/0/organizations/*/releases/**
            - /api/0/organizations/*/replay-count
            - /api/0/organizations/*/replays/**
            - /api/0/organizations/*/tags
            - /api/0/organizations/*/teams
            - /api/0/organizations/*/trace/*
            - /api/0/organizations/*/trace-items/attributes
            - /api/0/organizations/*/trace-meta/*
            - /api/0/projects/*/*/events/*/attachments/**
            - /api/0/projects/*/*/monitors/**
            - /api/0/projects/*/*/profiling/profiles/*
            - /api/0/projects/*/*/releases/**
            - /api/0/projects/*/*/replays/*/recording-segments
            - /api/0/projects/*/*/stacktrace-link
            # For a project's number, which searches need.
            - /api/0/projects/*/*
          effect: read_only
        - methods: [PUT]
          path: /api/0/organizations/*/issues/{id}
          effect: internal_write
          targets: &id [{path: path.id, kind: text}]
        - {methods: [POST], path: "/api/0/organizations/*/issues/{id}/notes", effect: internal_write, targets: *id}
        # Seer follows the instruction that it is given, and may open a pull request.
        - {methods: [POST], path: /api/0/organizations/*/issues/*/autofix}

x-read: &read {effect: read_only}

tools:
  find_organizations: *read
  find_projects: *read
  get_sentry_resource: *read
  search_events: *read
  search_issues: *read
  search_sentry_tools: {effect: read_only, output: trusted, private: false}
  update_issue:
    - when: {$.issueId: {matches: "[A-Z0-9-]+"}, $.issueUrl: {absent: true}}
      effect: internal_write
      targets: [{path: $.issueId, kind: text}]
      ungated_arguments: [$.organizationSlug, $.status, $.reason]
    - effect: internal_write
  analyze_issue_with_seer: {deadline: 6m}
  execute_sentry_tool:
    - effect: read_only
      when:
        $.name:
          one_of: [
            whoami, find_organizations, find_projects, find_teams, find_releases, find_dashboards, find_monitors,
            get_sentry_resource, get_issue_details, get_issue_activity, get_issue_breadcrumbs, get_issue_tag_values,
            get_issue_user_reports, get_event_attachment, get_event_stacktrace, get_trace_details, get_span_details,
            get_profile, get_profile_details, get_replay_details, get_release_details, get_dashboard_details,
            get_monitor_details, get_snapshot, get_snapshot_image, get_latest_base_snapshot,
            get_agent_conversation_details, search_agent_conversations, search_events, search_issues,
            search_issue_events,
          ]
    - effect: internal_write
      require: {$.name: {one_of: [add_issue_note, update_issue]}}
