"""The test sets that a study file or a command names."""

from typing import Any

from gengap.errors import InputError
from gengap.studies.spec.identity import digest
from gengap.studies.spec.inputs import Inputs, without_folders
from gengap.tasks import Task
from gengap.tasks.test_sets import parse_test_sets


def plan_test_sets(given: Any, task: Task, inputs: Inputs) -> dict[str, dict[str, str]]:
    """For each set, by name: its `task` as results show it, and the `hash` under which `inputs` now holds it.

    The hash covers the user's code and files, so that runs are graded again when those change.
    """
    planned = {}
    for name, each in parse_test_sets(given).items():
        if not each.text:
            raise InputError(
                f'The test set {name!r} is {each.source!r}, but it must be text, such as "mazes:slip=0.3".'
            )
        arguments = {"task": each.text, **each.options} | ({} if each.seeds is None else {"levels": each.seeds})
        code = inputs.code_hashes(arguments | ({"levels": 1} if task.levels.is_family else {}))
        first = parse_test_sets({name: inputs.test_set(arguments, task)})[name]
        first.check(task)
        content = [] if task.levels.is_family else [first.as_task(task).fingerprint]
        planned[name] = {
            "task": without_folders(each.text),
            "hash": digest([without_folders(arguments), code, content]),
        }
        inputs.test_sets[planned[name]["hash"]] = arguments
    return planned


def test_sets_of(outputs: dict[str, Any], task: Task, inputs: Inputs) -> dict[str, Any]:
    """The test sets among a line's `outputs`, as `evaluate` takes them for one seed's task."""
    planned = outputs.get("test_sets", {})
    return {name: inputs.test_set(inputs.test_sets[each["hash"]], task) for name, each in planned.items()}
