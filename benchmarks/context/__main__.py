"""Plays one analysis through our MCP server and through jupyter-mcp-server, and counts the tokens
that a model would read. The first time, it installs that peer in an environment of its own. It
fails if our replies lack a fact that the analysis needs. A missed target is a result, not an
error."""

import argparse
import asyncio
import contextlib
import sys
import tempfile
from pathlib import Path

from ..signals import exit_on_stop_signals
from ..speed import environments
from ..speed.server import Server
from . import report
from .expected import expected_facts
from .facts import missing_from
from .players import JupyterMcpServer, Ours, Player
from .transcript import Transcript

RESULTS = Path(__file__).parent / "results"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.context", description=__doc__)
    parser.add_argument("--per-call", action="store_true", help="also show each reply's tokens")
    options = parser.parse_args()
    exit_on_stop_signals()

    environments.install(JupyterMcpServer.server)
    ours = _play(Ours)
    peer = _play(JupyterMcpServer, peer=JupyterMcpServer.server)
    facts = expected_facts()
    we_left_out = missing_from(ours, facts)

    sections = [
        report.summary(ours, peer),
        f"{len(facts)} facts were looked for, and an image of each plot.",
        report.missing_facts(ours.server, we_left_out),
        report.missing_facts(peer.server, missing_from(peer, facts)),
        f"What the model read is in {RESULTS}",
    ]
    if options.per_call:
        sections.insert(0, report.per_call(ours, peer))
    print("\n\n".join(sections))
    if we_left_out:
        sys.exit("Our replies lack facts that the analysis needs, so the figure does not count.")


def _play(player: type[Player], peer: str | None = None) -> Transcript:
    """Play the analysis on a new server, and save the transcript."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        contextlib.closing(Server(Path(home), peer)) as server,
    ):
        url = f"http://127.0.0.1:{server.port}/"
        transcript = asyncio.run(player.play(url, server.token, server.root))
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{player.server}.txt").write_text(transcript.as_text(), "utf-8")
    return transcript


if __name__ == "__main__":
    main()
