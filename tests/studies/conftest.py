import sys

import pytest
from studies.helpers import InProcess, Lab

from gengap.studies.running import runner
from gengap.studies.spec.user_code import UserCode


@pytest.fixture
def lab(tmp_path, tmp_path_factory, monkeypatch):
    """A user's folder that is not the working folder. Runs happen in this process, unless they are `start`ed."""
    made = Lab(tmp_path, tmp_path_factory.getbasetemp() / "finished studies")
    monkeypatch.chdir(made.control)
    monkeypatch.setenv("CONTROL", str(made.control))
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(runner, "LocalExecutor", InProcess)
    yield made
    UserCode(tmp_path).activate()
    for stall in made.control.glob("stall-*"):  # Lets a command end that a failed test left waiting.
        stall.unlink()
