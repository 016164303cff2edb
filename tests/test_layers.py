"""Imports point one way, and the light layers stay light."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import gengap

PACKAGE = Path(gengap.__file__).parent
SHARED = ["version", "errors", "cores", "nested", "streams", "files", "archives", "text", "references", "registration"]
LAYERS = [
    *SHARED,
    *("mdps", "datasets", "levels", "observations", "tasks", "evaluation", "adapters", "training"),
    *("statistics", "executors", "studies", "plot", "report", "gengap", "cli", "__main__"),
]
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py"))
}


def imported(module):
    """The modules of gengap that one names anywhere: at its top, inside a function or for type checking alone."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            names = [name if name in MODULES else node.module for name in names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name for name in names if name in MODULES)
    stub = MODULES[module].with_suffix(".pyi")  # It lists the names that a package loads on first use.
    for node in ast.parse(stub.read_text(encoding="utf-8")).body if stub.exists() else ():
        yield f"{module}.{node.module or node.names[0].name}"


def layer(module):
    return LAYERS.index(module.removeprefix("gengap.").split(".")[0])


def test_no_layer_imports_one_above_it():
    assert [(module, name) for module in MODULES for name in imported(module) if layer(name) > layer(module)] == []


@pytest.mark.slow
def test_no_modules_import_each_other_in_a_circle():
    order = TopologicalSorter({module: set(imported(module)) for module in MODULES}).static_order()
    assert set(order) == set(MODULES)  # A circle raises CycleError, which names its modules.


@pytest.mark.slow
def test_grading_an_agent_loads_no_jax_matplotlib_or_pytorch():
    script = """
import sys, numpy, gengap, gengap.adapters, gengap.cli
task = gengap.make_task("four-rooms")
task.make_env("train").reset()
print(gengap.evaluate(task, q=lambda x: numpy.zeros((len(x), 4)), experience=task.collect()), file=sys.stderr)
print(sorted({"jax", "matplotlib", "torch"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_every_name_that_loads_on_first_use_exists():
    for package in (gengap, gengap.studies, gengap.training):
        assert all(getattr(package, name) is not None for name in package.__all__)


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in MODULES.values())
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    # Each loop has the first two, and each entry point is the environment of its name.
    assert {name for name in names if names[name] > 1} == {"Constants", "Progress", "TaskEnv", "TaskVectorEnv"}
