"""Imports point one way, and the light layers stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import gengap

PACKAGE = Path(gengap.__file__).parent
SHARED = ["version", "errors", "streams", "files", "archives", "text", "references"]
LAYERS = [
    *SHARED,
    *("mdps", "datasets", "levels", "observations", "tasks", "evaluation", "adapters", "training"),
    *("statistics", "executors", "studies", "plot", "report", "cli", "__main__"),
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in names:
            if name.split(".")[0] == "gengap":
                yield name.removeprefix("gengap.").split(".")[0]


def test_no_layer_imports_one_above_it():
    upward = []
    for path in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        below = LAYERS[: LAYERS.index(layer) + 1]
        upward += [f"{path.relative_to(PACKAGE)} imports {name}" for name in imported_layers(path) if name not in below]
    assert upward == []


def test_grading_an_agent_loads_no_jax_matplotlib_or_pytorch():
    script = """
import sys, numpy, gengap, gengap.adapters, gengap.cli
task = gengap.make_task("four-rooms")
task.make_env("train").reset()
print(gengap.evaluate(task, q=lambda x: numpy.zeros((len(x), 4)), experience=task.collect()), file=sys.stderr)
print(sorted({"jax", "matplotlib", "torch"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_every_public_name_exists():
    assert all(getattr(gengap, name) is not None for name in gengap.__all__)
