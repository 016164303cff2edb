import shutil
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_samples(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("samples"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("nearest", None)
