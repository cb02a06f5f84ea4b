"""The record: a SQLite store and log files. Notebooks are views of them."""
