"""The proxy through which confined code reaches the hosts that it was granted, and no others.

proxy.py       one kernel's listening sockets and open connections
exchange.py    one connection: its request, the decision, and the bytes that follow
rules.py       the decision itself, as pure functions
dialer.py      resolving and connecting, directly or through the server's own proxy
streams.py     HTTP and raw bytes on a socket
"""
