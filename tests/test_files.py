"""A path that cannot be written is bad input. A machine that fails while writing is not."""

import errno
import os
import sys
from pathlib import Path

import pytest

import gengap
from gengap.cli import main

RESULTS = Path(__file__).parent / "release" / "samples" / "packed"


def fail_with(monkeypatch, code):
    def fsync(_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize(
    ("code", "status"), [(errno.ENOSPC, 1), (errno.EDQUOT, 1), (errno.EIO, 1), (errno.EFBIG, 1), (errno.EACCES, 2)]
)
def test_a_command_that_cannot_write_keeps_the_old_file_and_exits_by_the_cause(
    tmp_path, monkeypatch, capsys, code, status
):
    (table := tmp_path / "table.csv").write_text("old")
    fail_with(monkeypatch, code)
    monkeypatch.setattr(sys, "argv", ["gengap", "export", str(RESULTS), str(table)])
    with pytest.raises(SystemExit) as stop:
        main()
    message = capsys.readouterr().err
    assert (stop.value.code, os.strerror(code) in message, "table.csv" in message) == (status, True, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"table.csv": "old"}


def test_saving_to_a_full_disk_is_an_os_error(tmp_path, monkeypatch):
    log = gengap.make_task("corridor").collect(1, max_steps=2)
    fail_with(monkeypatch, errno.ENOSPC)
    with pytest.raises(OSError, match=r"No space.*log\.npz"):
        log.save(tmp_path / "log.npz")
