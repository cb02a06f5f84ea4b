"""Hosts and a package index on loopback, and a server whose network leads only to those."""

import contextlib
import datetime
import functools
import json
import os
import shutil
import socket
import socketserver
import ssl
import threading
import time
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .server import Server

PUBLIC = "192.88.99.7"
"""It counts as an address on the internet, and its network has been withdrawn from use."""
PRIVATE = "10.9.8.7"


class Handler(SimpleHTTPRequestHandler):
    """Files, and /redirect?to=URL, /unsized, /endless and a POST that echoes."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append(self)
        url = urlsplit(self.path)
        if url.path == "/redirect":
            self.reply(302, b"", Location=parse_qs(url.query)["to"][0])
        elif url.path == "/unsized":
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nall of it")
            self.close_connection = True
        elif url.path.rstrip("/").endswith("/endless"):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.close_connection = True
            with contextlib.suppress(OSError):
                while not self.server.is_closed:
                    self.wfile.write(b"x" * 100)
                    time.sleep(0.01)
        else:
            super().do_GET()

    def do_POST(self):
        self.server.requests.append(self)
        if "Content-Length" in self.headers:
            return self.reply(200, self.rfile.read(int(self.headers["Content-Length"])))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return self.reply(200, body)

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Greeter(socketserver.StreamRequestHandler):
    """Speaks first, as a database does, and then answers each line in upper case."""

    def handle(self):
        with contextlib.suppress(OSError):
            self.wfile.write(b"ready\n")
            for line in self.rfile:
                self.wfile.write(line.upper())


class Upstream(Handler):
    """A company's proxy. It leads every tunnel to one port, and answers plain requests itself."""

    def do_GET(self):
        self.server.requests.append(self)
        self.reply(200, b"from the upstream proxy")

    def do_CONNECT(self):
        self.server.requests.append(self)
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.server.tunnel_port)) as host:
            self.send_response(200)
            self.end_headers()
            back = threading.Thread(target=pipe, args=(host, self.connection))
            back.start()
            pipe(self.connection, host)
            back.join()


def pipe(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


class Host(ThreadingHTTPServer):
    """Serves on loopback, in threads. `requests` has the handler of each request so far."""

    request_queue_size = 256

    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.port, self.requests, self.is_closed = self.server_address[1], [], False
        self.authority = f"127.0.0.1:{self.port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_bind(self):
        socketserver.TCPServer.server_bind(self)  # HTTPServer's own would look its name up

    def handle_error(self, *_):
        """A revoked connection is cut in the middle."""

    def __exit__(self, *_):
        self.is_closed = True
        self.shutdown()
        self.server_close()


def serve_folder(folder, tls=None):
    return Host(functools.partial(Handler, directory=str(folder)), tls)


def make_certificate(path, *names):
    """Writes one that signs itself to `path`, and returns a server's context for it."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, names[0])])
    start = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(start)
        .not_valid_after(start + datetime.timedelta(days=3))
        .add_extension(x509.SubjectAlternativeName([*map(x509.DNSName, names)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, key_file = serialization.Encoding.PEM, path.with_suffix(".key")
    path.write_bytes(certificate.public_bytes(pem))
    key_file.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path, key_file)
    return context


def add_wheel(index, name, version, files=None, requires=(), scripts=None):
    """Put a wheel in the folder of a package index. By default it has one module."""
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    members = {
        **(files or {f"{module}.py": f"VERSION = {version!r}\n"}),
        f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {r}" for r in requires), ""]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    if scripts:
        members[f"{info}/entry_points.txt"] = f"[console_scripts]\n{scripts}\n"
    members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*members, f"{info}/RECORD"])
    (index / name).mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(index / name / f"{module}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in members.items():
            wheel.writestr(path, text)


class SealedServer(Server):
    """Its pip knows only `index_url`, and its network is that of `stand_in_network.py`."""

    def __init__(self, home, *, index_url=None, env=None, **arguments):
        super().__init__(home, env=env, **arguments)
        for name in list(self.env):
            is_setting = name.startswith("PIP_") or name.lower().endswith(("_proxy", "_ca_bundle"))
            if is_setting and name not in (env or {}):
                del self.env[name]
        self.env["PIP_CONFIG_FILE"] = os.devnull
        self.env |= {"PIP_INDEX_URL": index_url} if index_url else {"PIP_NO_INDEX": "1"}
        self._network = {"names": {}, "routes": {}}
        self._save_network()
        source = Path(__file__).with_name("stand_in_network.py")
        shutil.copy(source, home / "config/jupyter_server_config.py")

    def add_name(self, name, address=PUBLIC, ports=None):
        """`ports` maps each port of the address to the one on loopback that it leads to."""
        self._network["names"][name] = address
        self._network["routes"] |= {f"{address}:{port}": to for port, to in (ports or {}).items()}
        self._save_network()

    def lookups(self):
        file = self.home / "config/lookups.txt"
        return file.read_text().split() if file.exists() else []

    def _save_network(self):
        draft = self.home / "config/network.draft"
        draft.write_text(json.dumps(self._network))
        draft.replace(draft.with_suffix(".json"))
