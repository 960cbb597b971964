"""What one client may cost the others. Read these as `limits.NAME` at the time of use, so a test can shorten them."""

HEAD_BYTES = 64 * 1024
"""A request's or a response's first line and headers, a chunk's size line, a TLS hello."""
PIECE_BYTES = 64 * 1024
"""What is read or written at once. A body up to this size is always held whole."""
COMPRESSED_BYTES = 8 * 1024 * 1024
"""A compressed response up to this size is held whole, so that it can go back as it came."""
HELD_BYTES = 256 * 1024 * 1024
HELD_BYTES_PER_SERVER = 96 * 1024 * 1024
CONNECTIONS = 2048
CONNECTIONS_PER_CLIENT = 256
"""An open HTTP/2 stream counts as a connection in both."""
STREAMS = 100
"""Open at once on one HTTP/2 connection."""
INTERIM_RESPONSES = 100
"""Those with a status below 200, before the one that counts."""
RESETS = 1000
RESET_SECONDS = 10.0
"""A client that resets more streams than that in this time loses its connection."""
WINDOW_BYTES = 512 * 1024
"""What a host may send over HTTP/2 ahead of the client's reading. A client may be PIECE_BYTES ahead."""
MESSAGE_BYTES = 16 * 1024 * 1024
"""One message of gRPC or a WebSocket, once it is inflated."""
IDLE_UPSTREAMS = 256
IDLE_UPSTREAM_SECONDS = 30.0

HEAD_SECONDS = 15.0
"""For a request's head from its first byte, and for a TLS handshake."""
IDLE_SECONDS = 120.0
STALL_SECONDS = 60.0
"""For a peer to take a piece. A body that is held gets this long too, and a second for each BYTES_PER_SECOND."""
BYTES_PER_SECOND = 16 * 1024
CONNECT_SECONDS = 10.0
"""For each address that is tried."""
QUIET_SECONDS = 600.0
"""For a response to begin, and between the pieces of a body that streams."""
LINGER_SECONDS = 10.0
"""For a client to finish sending a request that was refused, so that it gets to read why."""
PARTING_SECONDS = 5.0
"""A client that has closed its side may still be reading. After this long it counts as gone."""
MESSAGE_QUIET_SECONDS = 3600.0
"""Between the messages of a gRPC stream."""
WHOLE_CALL_SECONDS = 5.0
"""For all the messages of a gRPC call that a person has to approve."""
NEVER = 365 * 24 * 3600.0
"""Some connections rest for hours. Their number is limited, and the kernel's keep-alive finds dead ones."""
