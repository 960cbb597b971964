# @modelcontextprotocol/server-sequential-thinking. It reaches nothing, and repeats only what this session told it.
server:
  package: npm:@modelcontextprotocol/server-sequential-thinking@2026.8.31
  # Otherwise it prints every thought, which may be private.
  usual_env: {DISABLE_THOUGHT_LOGGING: "true"}

tools:
  sequentialthinking: {effect: read_only, output: trusted, private: false}
