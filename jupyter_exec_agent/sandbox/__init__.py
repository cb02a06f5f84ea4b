"""Confines kernels: what their code may touch, and how that is enforced.

Start at `confinement.py`. To start a kernel, it goes through these steps:

1. `kernelspec/` works out which programs and environments the kernel's command needs.
2. `policy_builder.py` turns those and the settings into a `Policy`.
3. One of `backends/` translates the policy into mounts, Landlock rules and a seccomp filter.
4. `launch_plan.py` writes these down as a `Plan`, which `launcher.py` applies to the kernel.
"""
