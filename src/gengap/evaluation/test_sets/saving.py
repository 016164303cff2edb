"""The grades on test sets as plain arrays, and back."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.test_sets.grades import Pursuit, TestSetGrades
from gengap.evaluation.test_sets.proxies import Following
from gengap.tasks import pack_task, unpack_task


def pack_grades(graded: Mapping[str, TestSetGrades]) -> dict[str, NDArray[Any]]:
    """Arrays for `unpack_grades`. Sets and proxies are numbered, since their names may be any text."""
    headers, arrays = [], dict[str, Any]()
    for place, each in enumerate(graded.values()):
        arrays |= {f"test_set{place}/by_level/{name}": column for name, column in each.by_level.items()}
        pursuits: dict[str, Any] = dict.fromkeys(each.pursuits)
        for number, (proxy, pursuit) in enumerate(each.pursuits.items()):
            if pursuit is not None:
                about, parts = pack_task(pursuit.example)
                pursuits[proxy] = [pursuit.following, about]
                prefix = f"test_set{place}/proxy{number}/"
                arrays |= {prefix + name: part for name, part in (parts | {"policy": pursuit.policy}).items()}
        headers.append(vars(each) | {"by_level": list(each.by_level), "pursuits": pursuits})
    return {name: np.array(part) for name, part in (arrays | {"test_sets": json.dumps(headers)}).items() if headers}


def unpack_grades(arrays: Mapping[str, NDArray[Any]]) -> dict[str, TestSetGrades]:
    """What `pack_grades` was given."""

    def pursuit(prefix: str, following: list[float], about: dict[str, Any]) -> Pursuit:
        parts = {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
        policy = parts.pop("policy")
        return Pursuit(Following(*following), unpack_task(about, parts), policy)

    graded = {}
    for place, header in enumerate(json.loads(str(arrays.get("test_sets", "[]")))):
        header["by_level"] = {name: arrays[f"test_set{place}/by_level/{name}"] for name in header["by_level"]}
        header["pursuits"] = {
            proxy: stored and pursuit(f"test_set{place}/proxy{number}/", *stored)
            for number, (proxy, stored) in enumerate(header["pursuits"].items())
        }
        graded[header["name"]] = TestSetGrades(**header | {"notes": tuple(header["notes"])})
    return graded
