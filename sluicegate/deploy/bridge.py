"""Runs inside a server's container, and joins each connection to a new process of a server that speaks stdio.

    serve HOST:PORT COMMAND...   as the container's command
    adopt HOST:PORT              as a hook or a health check: serves the container's own command, in the background
    listening PORT               exits 0 if something listens there
    outlast PORT                 waits until nothing does

The image may hold no shell and no C library. So this brings its own Python (see bridge_files), and imports little.
"""

import os
import select
import signal
import socket
import sys
import time

_GRACE_SECONDS = 2
_LISTEN = "0A"

type Variables = dict[bytes, bytes]


def listening(port: int) -> bool:
    """It looks at the kernel's table, since a connection would start a process."""
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as rows:
            if any(row[1].endswith(f":{port:04X}") and row[3] == _LISTEN for row in map(str.split, rows)):
                return True
    return False


def serve(address: str, command: list[bytes], variables: Variables, *, detach: bool = False) -> None:
    if not _is_program(command[0], variables):
        name = os.fsdecode(command[0])
        sys.exit(f"The image has no program {name!r}; give the server's entrypoint and args in the rules")
    host, _, port = address.rpartition(":")
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    listener.bind((host, int(port)))
    listener.listen(128)
    if detach:
        _detach()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps them.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # Process 1 ignores a signal that it has no handler for.
    while True:
        connection = listener.accept()[0].detach()
        try:
            if os.fork() == 0:
                try:
                    listener.close()
                    _attend(connection, command, variables)
                finally:
                    os._exit(0)
        except OSError as error:
            print(f"No process can be started for this session: {error.strerror}", file=sys.stderr)
        os.close(connection)


def adopt(address: str) -> None:
    """No manifest can name an image's ENTRYPOINT and wrap it too. So it runs, idle, and is copied as it was started."""
    if not listening(int(address.rpartition(":")[2])):
        # The kubelet doesn't show a hook's output, so errors go to the container's log.
        os.dup2(os.open("/proc/1/fd/2" if os.access("/proc/1/fd/2", os.W_OK) else os.devnull, os.O_WRONLY), 2)
        os.chdir("/proc/1/cwd")
        serve(address, _words("/proc/1/cmdline") or [b""], _variables(1), detach=True)


def _attend(connection: int, command: list[bytes], variables: Variables) -> None:
    """Once the gateway has hung up, the process gets time to go, then SIGTERM, then SIGKILL. So do its children."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if (child := os.fork()) == 0:
        os.setsid()
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.dup2(connection, 0)
        os.dup2(connection, 1)
        os.execvpe(command[0], command, variables)

    def ended() -> bool:
        return os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    hang_up = select.poll()
    hang_up.register(connection, select.POLLRDHUP)
    while not (ended() or hang_up.poll(200)):
        pass
    for number in (signal.SIGTERM, signal.SIGKILL):
        deadline = time.monotonic() + _GRACE_SECONDS
        while not ended() and time.monotonic() < deadline:
            time.sleep(0.05)
        os.killpg(child, number)
    os.waitpid(child, 0)


def _detach() -> None:
    """The engine waits for a hook's output to close."""
    if os.fork():
        os._exit(0)
    os.setsid()
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)


def _is_program(name: bytes, variables: Variables) -> bool:
    paths = [os.path.join(os.fsencode(folder), name) for folder in os.get_exec_path(variables)]  # type: ignore[arg-type]
    return any(os.path.isfile(path) and os.access(path, os.X_OK) for path in ([name] if b"/" in name else paths))


def _words(path: str) -> list[bytes]:
    with open(path, "rb") as file:
        return file.read().split(b"\0")[:-1]


def _variables(process: int | str) -> Variables:
    """As the process was given them. Python adds to its own."""
    return dict(word.partition(b"=")[::2] for word in _words(f"/proc/{process}/environ") if b"=" in word)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve", where, *words] if words:
            serve(where, list(map(os.fsencode, words)), _variables("self"))
        case ["adopt", where]:
            adopt(where)
        case ["listening", number]:
            sys.exit(0 if listening(int(number)) else f"Nothing listens on port {number}")
        case ["outlast", number]:
            while listening(int(number)):
                time.sleep(0.1)
        case _:
            sys.exit(__doc__)
