"""Writes the plan that tells the launcher what to start, and under which restrictions."""

import functools
import importlib.util
import marshal
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from . import launcher
from .backends.protocol import SandboxBackend
from .plan import Plan
from .policy import Policy

_PYC_HEADER_BYTES = 16


def write_plan(
    backend: SandboxBackend,
    policy: Policy,
    argv: list[str],
    env: Mapping[str, str],
    private: Path,
    *,
    lifeline: bool = False,
    relays: Mapping[str, int] | None = None,
    template: int | None = None,
) -> list[str]:
    """Put the plan and the launcher in the folder `private`, and return the launcher's command."""
    (private / "tmp").mkdir()
    restrictions = backend.restrictions(policy, private)
    plan: Plan = {
        "argv": argv,
        # In the plan, so that a variable such as LD_PRELOAD takes effect only once confined.
        "env": {**env, "TMPDIR": str(private / "tmp"), "IPYTHONDIR": str(private / "ipython")},
        "server": os.getpid(),
        "lifeline": lifeline,
        "relays": relays or {},
        "confined": backend.confines,
        "abi": launcher.landlock_abi(),
        "landlock": restrictions.landlock_rules,
        "programs": None if policy.programs is None else list(map(str, policy.programs)),
        "inodes": {str(path): inode for path, inode in policy.granted_inodes},
        "writable": [str(path) for path, _ in policy.granted_inodes if path in policy.write],
        "seccomp": restrictions.seccomp_filter.hex(),
        "template": template,
    }
    plan_file = private / "plan"
    plan_file.write_bytes(marshal.dumps(plan))  # type: ignore[arg-type]
    script = private / "launcher.pyc"  # the sandbox may hide this package
    script.write_bytes(_compiled_launcher())
    return [os.path.realpath(sys.executable), "-I", "-S", str(script), str(plan_file)]


@functools.cache
def _compiled_launcher() -> bytes:
    code = compile(Path(launcher.__file__).read_bytes(), "launcher.py", "exec")
    return importlib.util.MAGIC_NUMBER.ljust(_PYC_HEADER_BYTES, b"\0") + marshal.dumps(code)
