PYTHON ?= python3
# Tests start many daemons, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
# Two workers, each with a sandbox of its own.
PYTEST := $(BIN)/pytest -n 2 --dist worksteal

.PHONY: soak test lint test-slow demo bench-judge

test: lint
	$(PYTEST)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: .venv/.test
	$(PYTEST) -m slow

soak: .venv/.test
	$(BIN)/python -m tests.simulation.soak

demo: .venv/.demo
	$(BIN)/weighbridge demo

bench-judge: .venv/.test
	$(BIN)/python -m tests.bench.judge

.venv/.%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[$*]'
	touch $@
