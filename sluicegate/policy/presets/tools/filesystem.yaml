# @modelcontextprotocol/server-filesystem. Whoever can write to a folder chose its files' contents and their names.
server:
  package: npm:@modelcontextprotocol/server-filesystem@2026.8.31
  sources: ["image:docker.io/mcp/filesystem"]
  writes_folders: true
  gated_call: {tool: write_file}

x-read: &read {effect: read_only, output: untrusted, private: true}
x-write: &write {effect: internal_write, output: trusted, private: false}

tools:
  read_file: *read
  read_text_file: *read
  read_media_file: *read
  read_multiple_files: *read
  list_directory: *read
  list_directory_with_sizes: *read
  directory_tree: *read
  search_files: *read
  get_file_info: *read
  list_allowed_directories: {effect: read_only, output: trusted, private: false}
  write_file: *write
  create_directory: *write
  move_file: *write
  # It answers with a diff, which quotes the file.
  edit_file: {effect: internal_write, output: untrusted, private: true}
