"""Studies: many runs from one TOML file, stored so that nothing is lost, and read back as tables."""

from gengap.studies.folders import pack
from gengap.studies.planning import plan_study
from gengap.studies.record import Record, encode_floats
from gengap.studies.results import FailedRun, LineResults, StudyResults, load_results, open_results
from gengap.studies.runner import run_study
from gengap.studies.selection import select
from gengap.studies.store import Store
from gengap.studies.study_file import read_study

__all__ = [
    "FailedRun",
    "LineResults",
    "Record",
    "Store",
    "StudyResults",
    "encode_floats",
    "load_results",
    "open_results",
    "pack",
    "plan_study",
    "read_study",
    "run_study",
    "select",
]
