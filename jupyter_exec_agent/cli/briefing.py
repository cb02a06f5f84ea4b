"""Print what a model should know to use this server, with its live limits."""

import argparse
import json

from ..client import Client
from . import options

_SKILL = """\
---
name: jupyter-exec-agent
description: Run Python, shell or R code on the user's Jupyter server. Use it to analyse data, \
make plots, or run long computations that the user can watch.
---

"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--skill", action="store_true", help="as the text of a SKILL.md")
    options.add_url(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    with Client(arguments.url) as client:
        text = _SKILL * arguments.skill + client.briefing()
    print(json.dumps({"briefing": text}) if arguments.json else text.rstrip())
    return 0
