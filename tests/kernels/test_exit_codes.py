"""How a kernel's exit code is described."""

import pytest

from jupyter_exec_agent.kernels.managed import exit_from_code


@pytest.mark.parametrize(
    ("given", "cause", "reported"),
    [
        (0, "exited with code 0", 0),
        (1, "exited with code 1", 1),
        (255, "exited with code 255", 255),
        (-11, "was killed by SIGSEGV", 139),
        (139, "was killed by SIGSEGV", 139),
        (137, "was killed by SIGKILL, perhaps for lack of memory", 137),
    ],
)
def test_a_signal_is_named_in_either_form_of_the_exit_code(given, cause, reported):
    kernel_exit = exit_from_code(given)
    assert (kernel_exit.cause, kernel_exit.exit_code) == (cause, reported)
