PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: setup demo test test-long bench

setup: .venv/.ready-to-test

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

# The demo needs only the package itself. Tests and benchmarks add the development tools.
.venv/.ready: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) .
	touch $@

.venv/.ready-to-test: .venv/.ready
	$(INSTALL) '.[dev]'
	touch $@

demo: .venv/.ready
	$(BIN)/python examples/demo.py

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-long: setup
	$(BIN)/pytest --numprocesses 2 tests/long

bench: setup
	$(BIN)/python -m benchmarks $(PARTS)
