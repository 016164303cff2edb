"""How many cores this process may use."""

import os

import loky


def usable_cores() -> int:
    """The tightest of the CPU affinity, a container's quota and Slurm's allocation, which need not set either."""
    allocated = (os.environ.get(name, "") for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"))
    return max(1, min([loky.cpu_count(), *(int(value) for value in allocated if value.isdecimal())]))
