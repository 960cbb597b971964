config:
  command: npx
  args: [-y, "@modelcontextprotocol/server-github"]
  env: {GITHUB_PERSONAL_ACCESS_TOKEN: made-up-github-0123456789}
arguments: {owner: corp, repo: site, branch: main}
x-object: &object {sha: abc123, url: "https://api.github.com/x"}
x-person: &person {name: Ann, email: ann@corp.example, date: "2030-01-31"}
replies:
  GET api.github.com/repos/corp/site/issues/1: {title: The logo is blurred}
  POST api.github.com/repos/corp/site/issues: {number: 4711}
  "* */git/refs*": {ref: refs/heads/main, node_id: n, url: u, object: {<<: *object, type: commit}}
  POST */git/trees: {<<: *object, tree: [], truncated: false}
  POST */git/commits:
    {<<: *object, node_id: n, author: *person, committer: *person, message: m, tree: *object, parents: []}
calls:
  create_branch: {sends: [GET */git/refs/heads/main, POST */git/refs], says: abc123}
  get_issue: {sends: [GET api.github.com/repos/corp/site/issues/1], says: blurred}
  create_issue: {sends: [POST api.github.com/repos/corp/site/issues], says: "4711"}
  push_files: {sends: [GET */git/refs/heads/main, POST */git/trees, POST */git/commits, PATCH */refs/heads/main]}
  create_or_update_file: {sends: [GET */contents/sample, PUT */contents/sample]}
left_out: [create_repository, fork_repository]
