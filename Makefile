PYTHON ?= python3
# On Linux, plain "torch" is a CUDA build of several GB. Name a CPU build here if your index has one.
TORCH ?= torch
NEWEST_PYTHON = 3.15
CORE_TESTS = tests/release tests/mdps tests/datasets tests/tasks tests/evaluation tests/statistics

# Many tests start a new Python. Without cached bytecode, each spends seconds compiling the libraries that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-lowest test-newest test-peers test-browser lint docs bench

demo: .venv/.run  ## Grade an agent in an ordinary environment, then measure DQN's three gaps behind MNIST.
	.venv/bin/python examples/first_look.py
	.venv/bin/gengap run demo

test: .venv/.dev
	.venv/bin/pytest -n auto --dist loadfile

test-slow: .venv/.dev  ## Tests that take more than a second or two.
	.venv/bin/pytest -n auto --dist loadfile -m "slow and not peers and not browser"

test-lowest: .venv-lowest/.ready  ## The core tests, with each dependency at its lower bound.
	.venv-lowest/bin/pytest $(CORE_TESTS)

test-newest: .venv-newest/.ready  ## The core and training tests, on the newest Python and the newest libraries.
	.venv-newest/bin/pytest $(CORE_TESTS) tests/training tests/studies/test_user_agents.py

# The examples train at full size, where the tests' quick compiling would cost more than it saves.
test-peers: export XLA_FLAGS =
test-peers: .venv-peers/.ready .venv-d3rlpy/.ready .venv-jax/.ready  ## Against the real libraries.
	.venv-peers/bin/pytest -n auto -m peers -k "not d3rlpy"
	.venv-d3rlpy/bin/pytest -m peers -k "d3rlpy or test_sb3"
	.venv-jax/bin/pytest -m jax_peers

test-browser: .venv/.dev  ## The reports, in a Chromium that is on the PATH.
	.venv/bin/pytest -m browser

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

docs: .venv-docs/.ready  ## The manual and the reference, in site/. Any warning fails the build.
	PATH="$(abspath .venv-docs/bin):$$PATH" mkdocs build

bench: .venv-peers/.ready
	.venv-peers/bin/python benchmarks/steps.py
	.venv-peers/bin/python benchmarks/whole_runs.py

.venv/.run: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --no-compile -e .
	touch $@

.venv/.dev: .venv/.run
	.venv/bin/pip install --quiet --no-compile -e ".[dev]"
	touch $@

.venv-peers/.ready: FIRST = "$(TORCH)"
.venv-peers/.ready: PACKAGES = -e ".[dev,minigrid]" stable-baselines3 sb3-contrib "minari[hdf5]>=0.5.4" "tensorboardX>=2.6" transformers trl
.venv-d3rlpy/.ready: FIRST = "$(TORCH)"
# d3rlpy pins the oldest Gymnasium that we support, so the oldest Stable-Baselines3 is tested beside it.
.venv-d3rlpy/.ready: PACKAGES = -e ".[dev]" d3rlpy stable-baselines3==2.5.0 sb3-contrib==2.5.0
# gymnax needs an older Gymnasium than the other peers get.
.venv-jax/.ready: PACKAGES = -e ".[dev]" gymnax rejax jaxued mo-gymnasium
.venv-docs/.ready: PACKAGES = -e ".[docs]"
.venv-lowest/.ready: PACKAGES = -e ".[dev]" --resolution lowest-direct
.venv-%/.ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile uv $(FIRST)
	$(@D)/bin/uv pip install --quiet --python $(@D) $(PACKAGES)
	touch $@

# Debian's Python is years behind, so this one comes from conda-forge.
.venv-newest/.ready: pyproject.toml
	@command -v micromamba >/dev/null || { echo "This needs micromamba on the PATH, to install Python $(NEWEST_PYTHON)."; exit 1; }
	micromamba create --yes --quiet --prefix $(abspath $(@D)) --channel conda-forge python=$(NEWEST_PYTHON) pip
	$(@D)/bin/pip install --quiet --no-compile uv
	$(@D)/bin/uv pip install --quiet --python $(@D)/bin/python -e ".[minigrid,openai]" hypothesis pymdptoolbox pytest
	touch $@
