PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test bench

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/dueling saliency pong-dueling pong-dqn --steps 300 --out demo/pong.mp4
	$(BIN)/dueling compare pong-dueling pong-dqn --out demo/comparison
	@echo
	@echo "Video:      $(CURDIR)/demo/pong.mp4"
	@echo "Comparison: $(CURDIR)/demo/comparison/report.html"

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

bench: $(READY)
	$(BIN)/python -m benchmarks $(PARTS)
