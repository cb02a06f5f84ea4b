"""Which variables reach srun, decided without a cluster."""

import pytest

from jupyter_exec_agent.kernels.slurm_environment import slurm_environment

DEFAULTS = {"SLURM_ACCOUNT": "physics", "SLURM_PARTITION": "gpu", "SLURM_QOS": "long"}
SITE = {"PATH": "/bin", "SLURM_CONF": "/etc/slurm.conf", "TMPDIR": "/scratch/4211"}
RESOURCES = {"SLURM_MEM_PER_NODE": "4096", "SLURM_GPUS": "2", "SRUN_CPUS_PER_TASK": "8"}


def test_outside_a_job_the_persons_variables_are_passed():
    env = DEFAULTS | SITE | RESOURCES
    assert slurm_environment(env | {"JUPYTER_TOKEN": "secret"}, ()) == env


@pytest.mark.parametrize("job_variable", ["SLURM_JOB_ID", "SLURM_JOBID"])
def test_inside_a_job_only_preferences_are_passed(job_variable):
    job = {
        job_variable: "42",
        "SLURM_JOB_ACCOUNT": "hub",
        "SLURM_JOB_NODELIST": "n1",
        "SLURM_CPU_BIND": "mask",
        "SLURM_EXPORT_ENV": "NONE",
        "CUDA_VISIBLE_DEVICES": "3",
        "PMIX_RANK": "0",
    }
    assert slurm_environment(DEFAULTS | SITE | RESOURCES | job, ()) == DEFAULTS | SITE


def test_the_temporary_folder_of_the_servers_job_is_not_passed():
    assert slurm_environment({"SLURM_JOB_ID": "42", "TMPDIR": "/local/job_42/tmp"}, ()) == {}


def test_the_kernelspecs_own_variables_are_passed_inside_a_job():
    passed = slurm_environment({"SLURM_JOB_ID": "42", **RESOURCES}, ["SLURM_GPUS"])
    assert passed == {"SLURM_GPUS": "2"}


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"SBATCH_QOS": "batch"}, "batch"),
        ({"SBATCH_QOS": "batch", "SALLOC_QOS": "interactive"}, "interactive"),
        ({"SALLOC_QOS": "interactive", "SLURM_QOS": "own"}, "own"),
        ({"SBATCH_QOS": "batch", "SLURM_QOS": ""}, None),
    ],
)
def test_defaults_for_salloc_and_sbatch_stand_in_for_those_of_srun(env, expected):
    assert slurm_environment(env, ()).get("SLURM_QOS") == expected


@pytest.mark.parametrize(
    "name", ["SLURM_LABELIO", "SLURM_STDOUTMODE", "SLURM_NNODES", "SCANCEL_INTERACTIVE"]
)
def test_variables_that_would_break_our_pipes_to_the_job_are_dropped(name):
    assert slurm_environment({name: "2"}, ()) == {}
