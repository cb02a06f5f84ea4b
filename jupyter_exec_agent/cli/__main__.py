"""Runs the command line as `python -m jupyter_exec_agent.cli`."""

import sys

from . import main

sys.exit(main())
