"""A person's own notebooks: reading, editing and running them, and copying their variables.

An edit goes through three steps, in `writer.py`. Whoever has the notebook open saves it and waits.
The server changes the file. They then merge the file into what they show.

    loader.py     the policy, and a notebook from the contents manager
    reader.py     the same, as the person sees it
    edits.py      what an edit does to a list of cells, and its inverse
    tabs.py       Lab's browser tabs
    rooms.py      jupyter-collaboration's shared documents
"""
