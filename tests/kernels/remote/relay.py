"""A TCP relay on loopback, which a test can break."""

import contextlib
import socket
import threading


class Relay:
    """Forwards `port` to the target. While `drops_data` is set, it loses data without a sign."""

    def __init__(self, target_port):
        self.is_down = False
        self.drops_data = False
        self._target = ("127.0.0.1", target_port)
        self._sockets = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """End every connection, and take no new one until `restore`."""
        self.is_down = True
        for connection in list(self._sockets):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def restore(self):
        self.is_down = False
        self.drops_data = False

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _relay(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(self._target) as target:
            self._sockets |= {client, target}
            if not self.is_down:
                return_path = threading.Thread(
                    target=self._copy, args=(target, client), daemon=True
                )
                return_path.start()
                self._copy(client, target)
                return_path.join()
            self._sockets -= {client, target}

    def _copy(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                if not self.drops_data:
                    sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
