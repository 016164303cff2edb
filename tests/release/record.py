"""`python record.py PART...` writes what those parts of `program.py` give to `numbers/`.

Run it only with the release installed, never with the code under test.
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import program

HERE = Path(__file__).absolute().parent

for part in [getattr(program, name) for name in sys.argv[1:]]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(HERE / "samples", folder, dirs_exist_ok=True)
        (HERE / "numbers" / f"{part.__name__}.json").write_text(program.as_json(part()) + "\n", "utf-8")
