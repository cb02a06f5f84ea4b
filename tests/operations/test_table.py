import pytest

from jupyter_exec_agent.operations.table import OPERATIONS, operation


def test_an_operation_cannot_take_anothers_name():
    async def read_file(call, arguments):
        """A second one."""

    original = OPERATIONS["read_file"]
    with pytest.raises(ValueError, match="already an operation named read_file"):
        operation("GET /other")(read_file)
    assert OPERATIONS["read_file"] is original
