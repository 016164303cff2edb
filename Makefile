PYTHON ?= python3
# On Linux, plain "torch" is a CUDA build of several GB. Name a CPU build here if your index has one.
TORCH ?= torch

.PHONY: demo test test-peers test-browser lint bench

demo: .venv/.run  ## Train DQN and QR-DQN on MNIST, and write a report of their three gaps.
	.venv/bin/gengap run quickstart

test: .venv/.dev
	.venv/bin/pytest -n auto --dist loadfile

test-peers: .venv-peers/.ready .venv-d3rlpy/.ready  ## The adapters and examples, against the real libraries.
	.venv-peers/bin/pytest -n auto -m peers -k "not d3rlpy"
	.venv-d3rlpy/bin/pytest -m peers -k d3rlpy
	.venv-d3rlpy/bin/pytest tests/tasks  # d3rlpy pins Gymnasium 1.0, the oldest that gengap supports.

test-browser: .venv/.dev  ## The reports, in a Chromium that is on the PATH.
	.venv/bin/pytest -m browser

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

bench: .venv-peers/.ready
	.venv-peers/bin/python benchmarks/steps.py
	.venv-peers/bin/python benchmarks/whole_runs.py

.venv/.run: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -e .
	touch $@

.venv/.dev: .venv/.run
	.venv/bin/pip install --quiet -e ".[dev]"
	touch $@

.venv-peers/.ready: PEERS = stable-baselines3 sb3-contrib "minari[hdf5]>=0.5.4"
.venv-d3rlpy/.ready: PEERS = d3rlpy
.venv-%/.ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet "$(TORCH)"
	$(@D)/bin/pip install --quiet -e ".[dev]" $(PEERS)
	touch $@
