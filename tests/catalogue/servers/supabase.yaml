config:
  command: npx
  args: [-y, "@supabase/mcp-server-supabase@latest"]
  env: {SUPABASE_ACCESS_TOKEN: sbp_made-up-0123456789}
arguments: {project_id: abcdefghijklmnopqrst}
ignored: [GET supabase.com/docs/api/graphql]  # It has no key. The tool list and search_docs show that it passed.
replies:
  GET supabase.com/docs/api/graphql?query=*schema*: {data: {schema: "type Query { searchDocs: String }"}}
  GET supabase.com/docs/api/graphql: {data: {searchDocs: Turn on row security}}
  GET */v1/projects: [{id: abcdefghijklmnopqrst, ref: abcdefghijklmnopqrst, name: Shop, status: ACTIVE_HEALTHY}]
  POST */database/query: [{body: Buy paper}]
  GET */functions/sample: {id: "1", slug: sample, name: sample, version: 1, status: ACTIVE}
calls:
  execute_sql: {arguments: {query: SELECT body FROM notes}, sends: [POST */database/query], says: Buy paper}
  list_projects: {sends: [GET api.supabase.com/v1/projects], says: Shop}
  search_docs: {arguments: {graphql_query: "{ searchDocs }"}, sends: [], says: row security}
  get_project_url: {sends: []}
left_out: [
  confirm_cost, create_branch, create_project, delete_branch, get_cost, get_publishable_keys, merge_branch,
  pause_project, rebase_branch, reset_branch, restore_project,
]
