"""File history: what each run changed on disk, the earlier contents, and undoing it.

The system reports a change only after it has happened. So an index holds a version of every file
that code can write, with a copy of its content in the blobs that checkpoints use too. Before and
after each run, `tracker.py` has the paths that were reported compared with that index.

Paths are absolute strings without symlinks, as pathlib is too slow for whole trees.
"""
