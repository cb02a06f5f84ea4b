"""Serves the empty page in which Lab draws untrusted charts and HTML.

The page gets its content by a message, and shows it in an inner frame, which inherits the policy.
There are two frames because a page's own policy cannot stop it from navigating to a URL that
carries data. Only its parent's `frame-src` does.
"""

import re

from jupyter_server.base.handlers import JupyterHandler
from tornado import web

_MAX_ORIGINS = 50
_ORIGIN = re.compile(r"(https?|wss?)://[a-z0-9][a-z0-9.-]{0,252}(:[0-9]{1,5})?")
_PAGE = """\
<!DOCTYPE html>
<meta charset="utf-8">
<title>Output</title>
<style>
  html, body, iframe { display: block; width: 100%; height: 100%; margin: 0; border: none; }
</style>
<body>
<script>
  addEventListener("message", ({ source, data }) => {
    if (source === parent) {
      const frame = document.createElement("iframe");
      frame.sandbox = "allow-scripts";
      frame.title = data.title;
      frame.srcdoc = data.html;
      document.body.replaceChildren(frame);
    }
  });
  parent.postMessage("ready", "*");
</script>
"""


class FrameHandler(JupyterHandler):
    """Each `allow` parameter is an origin that the person has let this frame's content reach."""

    @property
    def content_security_policy(self) -> str:
        sources = " ".join(["data:", "blob:", *self._allowed_origins()])
        directives = [
            "sandbox allow-scripts",
            f"default-src 'unsafe-inline' 'unsafe-eval' {sources}",
            *(f"{name} 'none'" for name in ("frame-src", "object-src", "form-action", "base-uri")),
        ]
        # An owner who lets another site embed Lab has to allow that for this page too.
        owners = re.findall(r"frame-ancestors[^;,]*", super().content_security_policy)
        return "; ".join([*directives, *owners])

    def set_default_headers(self) -> None:
        super().set_default_headers()
        # Jupyter lets the `headers` setting replace the policy, and this one must hold.
        self.set_header("Content-Security-Policy", self.content_security_policy)
        # A content policy does not cover WebRTC, DNS lookups or `<link rel=preconnect>`.
        patterns = " ".join(f'"{origin}"' for origin in self._allowed_origins())
        self.set_header("Connection-Allowlist", f"({patterns})")
        self.set_header("X-DNS-Prefetch-Control", "off")
        self.set_header("Cache-Control", "no-store")

    @web.authenticated
    def get(self) -> None:
        self.finish(_PAGE)

    def _allowed_origins(self) -> list[str]:
        """Anything but a plain origin is ignored, and so is Jupyter's own."""
        given = [value.decode("latin-1") for value in self.request.query_arguments.get("allow", [])]
        return [
            origin
            for origin in given[:_MAX_ORIGINS]
            if _ORIGIN.fullmatch(origin) and origin.partition("://")[2] != self.request.host
        ]
