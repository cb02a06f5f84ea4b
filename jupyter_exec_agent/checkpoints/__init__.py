"""Saved variables: the blobs that hold them, their quota, and when a session saves.

The server never loads a checkpoint. To it, one is a list of parts that a kernel sent.

    checkpointer.py   when one session saves, and the hook that prepares its restores
    transfer.py       one save: the kernel's frames become parts
    part_writer.py    stores a part, or only where it differs from an earlier one
    history.py        the quota, and which blobs are still needed
    blobs.py          files that are named by their content
    choice.py         which checkpoint a caller means
    wording.py        what an agent reads about them
"""
