PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test test-long bench

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/dueling figure enduro-dueling --out demo/figure.png
	$(BIN)/dueling saliency enduro-dueling enduro-dqn --start 150 --steps 300 --out demo/enduro.mp4
	$(BIN)/dueling compare enduro-dueling enduro-ddqn enduro-dqn pong-dueling pong-dqn --out demo/comparison
	@echo
	@echo "Figure:     $(CURDIR)/demo/figure.png"
	@echo "Video:      $(CURDIR)/demo/enduro.mp4"
	@echo "Comparison: $(CURDIR)/demo/comparison/report.html"

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-long: $(READY)
	$(BIN)/pytest --numprocesses 2 tests/long

bench: $(READY)
	$(BIN)/python -m benchmarks $(PARTS)
