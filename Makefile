PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: up test test-node lint bench

up: $(VENV)/installed
	$(BIN)/devloop up $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto $(ARGS)

test-node: $(VENV)/installed-dev
	PYTHON=$(BIN)/python tests/node/with-node $(BIN)/pytest tests/node $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed-dev
	$(BIN)/python -m tests.benchmarks $(if $(CORPUS),--corpus "$(CORPUS)") $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ $(VENV)/installed
