# Each target sets up what it needs, at the versions in requirements.lock.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable

.PHONY: demo test lint lock

demo: $(VENV)/.product
	$(BIN)/reelsift demo

test: $(VENV)/.tools
	$(BIN)/pytest

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs uv.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) .
	touch $@

# The tests compile the CUDA kernels and hold our calls to CuPy's interface, with or without a card.
$(VENV)/.tools: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) '.[dev,decord,gpu]'
	touch $@
