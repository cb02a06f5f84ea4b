"""Sessions: each has a queue of runs, and a kernel that is replaced when it is gone."""
