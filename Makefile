PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: setup demo test test-all

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/python run.py --run_dir=runs/demo

test-all: SCOPE := --all
test test-all: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q --numprocesses=2 --dist=loadfile $(SCOPE)
