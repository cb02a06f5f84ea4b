"""Spares the tests' hundreds of short-lived processes most of their garbage collection."""

import atexit
import gc

# At its default pace, the collector takes a third of the time that imports do.
gc.set_threshold(300_000)
# Else Python searches every loaded module for cycles, just before the process ends.
atexit.register(gc.freeze)
