"""The console: pages for the person who approves, rendered on the server."""
