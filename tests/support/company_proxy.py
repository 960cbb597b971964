"""A forward proxy that takes one CONNECT, records it, and leads it to a loopback port."""

import select
import socket
import socketserver
import threading
from itertools import takewhile


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.heads.append(b"".join(takewhile(bytes.strip, self.rfile)).decode())
        with socket.create_connection(("127.0.0.1", self.server.leads_to)) as onward:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {self.connection: onward, onward: self.connection}
            while (ready := select.select(other, [], [], 60)[0]) and (data := ready[0].recv(65536)):
                other[ready[0]].sendall(data)


class CompanyProxy(socketserver.TCPServer):
    def __init__(self, leads_to):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.leads_to = leads_to
        self.heads = []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.handle_request, daemon=True).start()
