"""The hook that an agent host runs around each tool call. It starts a process each time, so it imports very little."""
