# mcp-server-git. Any committer may have written a message, a diff, or the name of a file or a branch.
server:
  package: pypi:mcp-server-git@2026.10.19
  sources: [mcp_server_git, "image:docker.io/mcp/git"]
  writes_folders: true
  gated_call: {tool: git_commit}

x-read: &read {effect: read_only, output: untrusted, private: true}
x-write: &write {effect: internal_write, output: trusted, private: false}

tools:
  git_status: *read
  git_diff: *read
  git_diff_staged: *read
  git_diff_unstaged: *read
  git_log: *read
  git_show: *read
  git_branch: *read
  git_add: *write
  git_commit: *write
  git_reset: *write
  # When they fail they name the files in the way, and one names the branch that it started from.
  git_checkout: &switch {effect: internal_write, output: untrusted, private: true}
  git_create_branch: *switch
