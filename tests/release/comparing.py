"""Comparing what gengap gives now with what a release gave."""

import json
from pathlib import Path

import pytest
from release import program

# A Monte-Carlo return is the mean of 100 sampled episodes, and a release does not promise the same random stream.
SAMPLING_TOLERANCE = 0.1


def recorded(name):
    return json.loads((Path(__file__).with_name("numbers") / f"{name}.json").read_text("utf-8"))


def assert_as_released(now, then, tolerance=1e-6):
    found = list(differences(json.loads(program.as_json(now)), then, tolerance))
    assert not found, "\n".join(found)


def differences(now, then, tolerance, place=""):
    """Where `now` departs from `then`. A dict may have gained keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            allowed = SAMPLING_TOLERANCE if key.startswith("mc_return") else tolerance
            yield from differences(now.get(key, "missing"), value, allowed, f"{place}/{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        for index, pair in enumerate(zip(now, then, strict=True)):
            yield from differences(*pair, tolerance, f"{place}/{index}")
    elif now != (pytest.approx(then, rel=tolerance, abs=tolerance, nan_ok=True) if type(then) is float else then):
        yield f"{place}: {now!r}, but the release gave {then!r}"
