"""The benchmarks are run by hand, so a rename in the package could break them unnoticed."""

import importlib

import pytest


@pytest.mark.parametrize(
    "module",
    [
        "speed.__main__",
        "soak.__main__",
        "context.__main__",
        "memory",
        "proxy",
        "changes",
        "notebooks",
    ],
)
def test_a_benchmark_can_be_imported(module):
    assert callable(importlib.import_module(f"benchmarks.{module}").main)
