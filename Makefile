PYTHON ?= python3
CONFIG ?= configs/cartpole_dqn.yaml
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --quiet --constraint constraints.txt --editable
# uv compiles nothing, and the tests start many processes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: train test static pytest docs bench-env

train: .venv/.core
	$(BIN)/python train.py $(CONFIG)

test: .venv/.test
	$(MAKE) --jobs 2 static pytest

static: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/mkdocs build

pytest: .venv/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal -q

docs: .venv/.docs
	$(BIN)/mkdocs build

bench-env: .venv/.bench

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) .
	touch $@

.venv/.test .venv/.docs .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) ".[$*]"
	touch $@
