# @modelcontextprotocol/server-github, the reference server that GitHub's own has replaced. A repository that the rules
# don't name counts as private, and as a stranger's. Left out: creating and forking repositories.
server:
  package: npm:@modelcontextprotocol/server-github@2025.4.8
  sources: ["image:docker.io/mcp/github"]
  ask_authors: Whose members and collaborators do you trust? Give your GitHub organizations or users, such as corp
  gated_call: {tool: create_issue, arguments: {owner: stranger, repo: site}}
destinations:
  github: {preset: github, key: GITHUB_PERSONAL_ACCESS_TOKEN}

# The server puts these into a URL, where a dot segment would lead to another repository.
x-stays: &stays
  $.path: &no-dots {matches: '(/*([^/.%]|\.[^/.%])[^/]*)*/*\.?', absent: true}
  $.sha: *no-dots
  $.branch: *no-dots
  $.from_branch: *no-dots
x-public: &public {<<: *stays, github.public: {one_of: [true]}}
x-trusted: &trusted {<<: *stays, github.trusted: {one_of: [true]}}
x-anything: &anything {effect: read_only}
x-talk: &talk [&open {when: *public, effect: read_only, private: false}, *anything]
x-by-author: &by-author {effect: read_only, remember: {trusted_links: {links_in: $, trusted_only: true}}}
x-posts: &posts
  - {<<: [*open, *by-author], output: github.posts}
  - {<<: *by-author, output: github.posts}
  - *open
  - *anything
x-code: &code [*open, {when: *trusted, effect: read_only, output: trusted}, *anything]
# What comes back is what was sent.
x-create: &create
  - {when: *public, output: trusted, private: false}
  - {when: *trusted, effect: internal_write, output: trusted}
  - {output: trusted}
x-change: &change [{when: *public, private: false}, {when: *trusted, effect: internal_write}, {}]

tools:
  get_file_contents: *code
  list_commits: *code
  get_issue:
    - {<<: [*open, *by-author], output: github.post}
    - {<<: *by-author, output: github.post}
    - *open
    - *anything
  list_issues: *posts
  get_pull_request: *talk
  list_pull_requests: *talk
  get_pull_request_comments: *talk
  get_pull_request_files: *talk
  get_pull_request_reviews: *posts
  get_pull_request_status: *talk
  search_code: *anything
  search_issues: [{<<: *by-author, output: github.found}, *anything]
  search_repositories: *anything
  search_users: *anything
  create_issue: *create
  add_issue_comment: *create
  create_branch: *create
  push_files: *create
  merge_pull_request: *create
  create_or_update_file: *change
  create_pull_request: *change
  create_pull_request_review: *change
  update_issue: *change
  update_pull_request_branch: *change
