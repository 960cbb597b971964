"""HTTP/1 on the wire: heads, chunks and status lines."""
