"""Which of the server's environment variables go to Slurm's commands, and so into the job."""

import fnmatch
import re
from collections.abc import Collection, Mapping, Sequence

_SECRETS = ("JUPYTER_TOKEN", "JUPYTERHUB_API_TOKEN", "JPY_API_TOKEN", "JPY_PARENT_PID")
_CONFLICTING = (
    # We talk to exactly one task, over srun's own standard streams.
    *("SLURM_LABELIO", "SLURM_STD*MODE", "SLURM_NNODES", "SLURM_JOB_NUM_NODES"),
    *("SLURM_NPROCS", "SLURM_NTASKS*"),
    # These would filter out our job, change the output's format, or ask for confirmation.
    *("SQUEUE_*", "SCANCEL_*"),
)
# Slurm describes a job to its processes with these. Passed on, they would make the kernel a step
# of that job, or ask for its resources again.
_JOB_DESCRIPTION = (
    *("SLURM_*", "SLURMD_*", "SRUN_*", "PMI_*", "PMIX_*"),
    *("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"),
)
# These come from the person or the site even inside a job, whose own are named SLURM_JOB_*.
_PREFERENCES = (
    *("SLURM_CONF*", "SLURM_JWT", "SLURM_CLUSTERS", "SLURM_ACCOUNT", "SLURM_PARTITION"),
    *("SLURM_QOS", "SLURM_RESERVATION", "SLURM_TIMELIMIT", "SLURM_CONSTRAINT", "SLURM_WCKEY"),
)
_SHARED_DEFAULTS = ("ACCOUNT", "PARTITION", "QOS")


def slurm_environment(env: Mapping[str, str], from_kernelspec: Collection[str]) -> dict[str, str]:
    """`from_kernelspec` names the variables in `env` that the kernelspec set."""
    passed = {name: value for name, value in env.items() if name not in _SECRETS}
    servers_job_id = env.get("SLURM_JOB_ID") or env.get("SLURM_JOBID")
    for name in list(passed):
        is_wanted = name in from_kernelspec or _matches(name, _PREFERENCES)
        is_of_servers_job = servers_job_id and _describes_job(name, env[name], servers_job_id)
        if (is_of_servers_job and not is_wanted) or _matches(name, _CONFLICTING):
            del passed[name]
    # Many people set their defaults only for salloc or sbatch, whose variables srun ignores.
    for option in _SHARED_DEFAULTS:
        fallback = env.get(f"SALLOC_{option}") or env.get(f"SBATCH_{option}")
        value = passed.pop(f"SLURM_{option}", fallback)
        if value:  # one that is set but empty turns the fallback off
            passed[f"SLURM_{option}"] = value
    return passed


def _describes_job(name: str, value: str, job_id: str) -> bool:
    if name == "TMPDIR":  # a site may give each job a folder, and remove it when the job ends
        return job_id in re.findall(r"\d+", value)
    return _matches(name, _JOB_DESCRIPTION)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
