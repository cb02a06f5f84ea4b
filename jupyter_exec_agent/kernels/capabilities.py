"""What a kernel can do, as one value."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class KernelCapabilities:
    """The ways in which kernels differ for the code that uses them.

    They are final once `KernelFactory` has returned the kernel.
    """

    is_local: bool
    """Our provisioner started it on this machine, and it shares our files.

    Any other kernel is remote: one on a gateway, or one whose kernelspec names a provisioner.
    """
    instrumented: bool = False
    """It runs our `inkernel` code."""
    checkpoints: bool = False
    """It can save and restore its variables. That takes a local kernel that is instrumented."""
    remote_workspace: str | None = None
    """Of an instrumented remote kernel: the folder there that stands in for our workspace."""
