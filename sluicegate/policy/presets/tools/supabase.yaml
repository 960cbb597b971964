# @supabase/mcp-server-supabase. A product's users write its rows and logs. SQL and functions can make requests of
# their own, so they are egress, and never ungated. Left out: keys and secrets, and whatever makes, pauses or merges a
# project or a branch.
server:
  package: npm:@supabase/mcp-server-supabase@0.13.0
  gated_call: {tool: execute_sql, arguments: {project_id: abcdefghijklmnopqrst, query: DROP TABLE orders}}
destinations:
  supabase:
    key: [--access-token, SUPABASE_ACCESS_TOKEN]
    api:
      hosts: [api.supabase.com]
      credential: {header: Authorization}
      errors: {status: 400, body: {message: "{message}"}}
      routes:
        - methods: [GET]
          path:
            - /v1/organizations
            - /v1/organizations/*
            - /v1/projects
            - /v1/projects/*
            - /v1/projects/*/advisors/performance
            - /v1/projects/*/advisors/security
            - /v1/projects/*/analytics/endpoints/logs
            - /v1/projects/*/branches
            - /v1/projects/*/database/migrations
            - /v1/projects/*/functions
            - /v1/projects/*/functions/*
            - /v1/projects/*/functions/*/body
            - /v1/projects/*/types/typescript
          effect: read_only
        # The server lists tables and extensions with SQL of its own.
        - methods: [POST]
          path: /v1/projects/*/database/query
          when: {$.read_only: {one_of: [true]}}
          effect: read_only
        - methods: [POST]
          path:
            - /v1/projects/{project}/database/query
            - /v1/projects/{project}/database/migrations
            - /v1/projects/{project}/functions/deploy
          targets: [{path: path.project, kind: text}]
  supabase-docs:
    api:
      hosts: [supabase.com]
      routes:
        # The schema goes into a tool's description.
        - methods: [GET]
          path: /docs/api/graphql
          when: {query.query: {one_of: ["{ schema }"], text: true}}
          effect: read_only
          private: false
          at_start: true
        - {methods: [GET], path: /docs/api/graphql, private: false}

x-read: &read {effect: read_only}
x-write: &write
  - when: {$.project_id: {matches: ".+"}}
    targets: [{path: $.project_id, kind: text}]
    ungated_arguments: []
  # With --project-ref, a call names no project.
  - effect: external_egress

tools:
  search_docs: {private: false}
  list_organizations: *read
  get_organization: *read
  list_projects: *read
  get_project: *read
  get_project_url: *read
  list_tables: *read
  list_extensions: *read
  list_migrations: *read
  list_branches: *read
  list_edge_functions: *read
  get_edge_function: *read
  get_advisors: *read
  query_logs: *read
  generate_typescript_types: *read
  execute_sql: *write
  apply_migration: *write
  deploy_edge_function: *write
