"""At its default pace, the garbage collector takes a third of the time that imports do."""

import gc

gc.set_threshold(50_000)
