"""A Jupyter configuration file that gives the server a make-believe network.

Names resolve, and addresses lead, only as `network.json` beside it says, and always to loopback.
So nothing that the server does can leave the machine.
"""

import errno
import ipaddress
import json
import socket
from pathlib import Path

TABLE = Path(__file__).with_name("network.json")
real_getaddrinfo = socket.getaddrinfo


def as_address(host):
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def getaddrinfo(host, port, *args, **kwargs):
    if host in (None, "", "localhost") or as_address(host):
        return real_getaddrinfo(host, port, *args, **kwargs)
    with TABLE.with_name("lookups.txt").open("a") as lookups:
        print(host, file=lookups)
    if address := json.loads(TABLE.read_text())["names"].get(host):
        return real_getaddrinfo(address, port, *args, **kwargs)
    raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")


def connect(self, address):
    if self.family != socket.AF_UNIX and not as_address(address[0]).is_loopback:
        port = json.loads(TABLE.read_text())["routes"].get(f"{address[0]}:{address[1]}")
        if port is None:
            raise OSError(errno.ENETUNREACH, "Network is unreachable")
        address = ("127.0.0.1", port)
    socket.SocketType.connect(self, address)


socket.getaddrinfo = getaddrinfo
socket.socket.connect = connect
