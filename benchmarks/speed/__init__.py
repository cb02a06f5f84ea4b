"""Compares our speed with that of our peers. From the repository: `python -m benchmarks.speed`."""
