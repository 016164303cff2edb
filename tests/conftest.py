"""Tests run side by side on tiny problems, so each takes one thread and compiles as quickly as XLA can."""

import os
import runpy
import tempfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.version import Version

# A training loop compiles several times as fast with these, and runs slower. Set XLA_FLAGS="" to test as users compile.
QUICK_COMPILING = [
    "--xla_backend_optimization_level=0",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
]
# XLA aborts the process on a flag that it does not know, and this one is gone from jaxlib 0.11.
if Version(metadata.version("jaxlib")) < Version("0.11"):
    QUICK_COMPILING.append("--xla_cpu_use_fusion_emitters=false")

STARTUP = Path(__file__).with_name("startup")

runpy.run_path(str(STARTUP / "sitecustomize.py"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(STARTUP), os.environ.get("PYTHONPATH")]))
os.environ.update(PJRT_NPROC="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.setdefault("XLA_FLAGS", " ".join(QUICK_COMPILING))


def pytest_configure(config):
    """Keeps the tests out of the user's own caches. Workers and subprocesses inherit these folders.

    Compiled programs are kept from one run to the next, in `.test-cache` or where `GENGAP_TEST_CACHE` says. That is
    safe because JAX finds an entry by the whole program, its flags and JAX's version.
    """
    if hasattr(config, "workerinput"):
        return
    levels, patch = tempfile.TemporaryDirectory(), pytest.MonkeyPatch()
    config.add_cleanup(levels.cleanup)
    config.add_cleanup(patch.undo)
    compiled = Path(os.environ.get("GENGAP_TEST_CACHE") or config.rootpath / ".test-cache")
    patch.setenv("GENGAP_COMPILE_CACHE", str(compiled.absolute()))
    patch.setenv("GENGAP_LEVEL_CACHE", levels.name)
    patch.setenv("GENGAP_REPLY_CACHE", str(Path(levels.name) / "replies"))
