"""Tests run side by side on tiny problems, so each takes one thread and compiles as quickly as XLA can."""

import os
import tempfile

import pytest

os.environ.update(PJRT_NPROC="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true")


@pytest.fixture(autouse=True, scope="session")
def private_compile_cache():
    """Keeps the tests out of the user's own cache, while their subprocesses still share one."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("GENGAP_COMPILE_CACHE", folder)
        patch.setenv("GENGAP_LEVEL_CACHE", os.path.join(folder, "levels"))
        yield
