"""Where code without a network finds the server's proxy, which leads to the granted hosts."""

from pathlib import Path

LOOPBACK = "127.0.0.1"
PROXY_PORT = 61000
"""A port of the kernel's own network, and never the machine's. Linux gives no client one so high.
Under Landlock it is only a name, which `inkernel/exec_agent_sockets.py` recognises."""
PROXY_SOCKET = "proxy"
"""The name of the proxy's Unix socket, in a kernel's private folder."""


def proxy_variables(private_folder: Path) -> dict[str, str]:
    """In both cases, as curl reads only `http_proxy` and some programs only `HTTP_PROXY`."""
    url = f"http://{LOOPBACK}:{PROXY_PORT}"
    variables = {
        "http_proxy": url,
        "https_proxy": url,
        "no_proxy": f"localhost,{LOOPBACK},::1,0.0.0.0",  # the session's own servers
    }
    upper_case = {name.upper(): value for name, value in variables.items()}
    return {**variables, **upper_case, "EXEC_PROXY_SOCKET": str(private_folder / PROXY_SOCKET)}
