"""A program that follows the released manual still runs, and gives the same exact quantities."""

from pathlib import Path

import pandas as pd
import pytest
from release import program
from release.comparing import assert_as_released, recorded

import gengap


@pytest.mark.parametrize(
    "part",
    [
        *program.PARTS,
        *(pytest.param(each, marks=pytest.mark.slow) for each in program.SLOW),
        *(pytest.param(each, marks=pytest.mark.peers) for each in program.WITH_PEERS),
    ],
    ids=lambda part: part.__name__,
)
def test_a_program_of_the_release_gives_its_numbers(part):
    assert_as_released(part(), recorded(part.__name__))


@pytest.mark.slow
@pytest.mark.parametrize("folder", [pytest.param("loose", marks=pytest.mark.slow), "packed"])
def test_a_study_of_the_release_is_found_finished_and_reports(folder):
    def runs():
        return {path: path.read_bytes() for kind in ("loose", "packs") for path in Path(folder, kind).glob("*")}

    stored, frame = runs(), gengap.load_results(folder, tuning=True)
    program.command(f"run study.toml --out {folder} --workers 1")
    assert runs() == stored
    pd.testing.assert_frame_equal(
        gengap.load_results(folder, tuning=True, stale=True), frame, check_like=True, check_exact=True
    )
    assert "A study of each kind of line" in Path(folder, "report.html").read_text("utf-8")
