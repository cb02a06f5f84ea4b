"""A server extension that writes the server's routing table to routes.json in its root_dir."""

import json
from pathlib import Path

from tornado.ioloop import IOLoop


def routes_of(router):
    for rule in router.rules:
        if hasattr(rule.target, "rules"):
            yield from routes_of(rule.target)
        else:
            yield rule.matcher.regex.pattern, rule.target.__name__


def _load_jupyter_server_extension(server):
    def write():  # once every extension has added its own
        routes = list(routes_of(server.web_app.default_router))
        Path(server.root_dir, "routes.json").write_text(json.dumps(routes))

    IOLoop.current().add_callback(write)


def _jupyter_server_extension_points():
    return [{"module": __name__}]
