import loky

from gengap.cores import usable_cores


def test_slurms_allocation_binds_where_it_is_the_tightest_limit(monkeypatch):
    monkeypatch.setattr(loky, "cpu_count", lambda: 16)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "64")
    assert usable_cores() == 16
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "12")
    assert usable_cores() == 12
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert usable_cores() == 3
