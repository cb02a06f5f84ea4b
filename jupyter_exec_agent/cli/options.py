"""Options that several commands take."""

import argparse


def add_url(parser: argparse.ArgumentParser, default: str = "the running one") -> None:
    parser.add_argument(
        "--url", help=f"the Jupyter server, with its token in JUPYTER_TOKEN (default: {default})"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
