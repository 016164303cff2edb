"""How many cores this process may really use, which in a container or a batch job is fewer than the machine has."""

import os
from collections.abc import Iterator
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """The tightest of the CPU affinity, the cgroup quotas and Slurm's allocation; at least 1.

    `root` is the folder that holds `proc` and `sys`. A quota of 2.5 cores gives 2: a third worker would be throttled.
    """
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min([allowed, *_cgroup_quotas(root), *_slurm_allocation()])))


def _slurm_allocation() -> Iterator[int]:
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"):
        value = os.environ.get(name, "")
        if value.isdecimal():
            yield int(value)


def _cgroup_quotas(root: Path) -> Iterator[float]:
    """The quota, in cores, of this process's control group and of each group above it, since all of them bind."""
    mount = root / "sys/fs/cgroup"
    groups = {"/"}
    for line in _read(root / "proc/self/cgroup").splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            groups.add(group)
    for group in groups:
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            first_version = mount / "cpu" / folder
            for words in (
                _read(mount / folder / "cpu.max").split(),
                [_read(first_version / "cpu.cfs_quota_us"), _read(first_version / "cpu.cfs_period_us")],
            ):
                # "max" and "-1" mean no quota.
                if len(words) == 2 and all(word.isdecimal() and int(word) > 0 for word in words):
                    yield int(words[0]) / int(words[1])


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
