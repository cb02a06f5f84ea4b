"""A soak test under kills of kernels and of the server: `python -m benchmarks.soak`."""
