PYTHON ?= python3
BIN := .venv/bin
# Two workers, each with a sandbox of its own.
PYTEST := $(BIN)/pytest -n 2 --dist worksteal

.PHONY: test lint test-slow demo bench-judge

test: lint
	$(PYTEST)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: .venv/.test
	$(PYTEST) -m slow

demo: .venv/.demo
	$(BIN)/weighbridge demo

bench-judge: .venv/.test
	$(BIN)/python -m tests.bench.judge

.venv/.%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[$*]'
	touch $@
