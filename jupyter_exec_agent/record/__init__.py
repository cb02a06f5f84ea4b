"""The record of what ran: a SQLite store, log files, and the signed notebooks made from them.

- `store`, `schema`, `records`, `tasks`, `toolbox`: the database and the models stored in it.
- `logs`, `integrity`: a run's files, and the check that none of them is lost.
- `cells`, `captions`, `metadata`, `ipynb`, `notebooks`: from a record to its notebook file.
- `digests`, `seals`, `signing`: hashing and signing, for notebooks and exports alike.
- `location`, `catalog`, `folder_identity`: which record belongs to which project folder.

This package stores and reads a `RunRecord`. It never changes one.
"""
