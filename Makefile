PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: setup demo test lint docs pytest dist

setup: .venv/installed

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e ".[dev]"
	touch $@

demo: setup
	$(BIN)/fdnn-neuro demo --out demo

docs: setup
	$(BIN)/sphinx-build -W --fresh-env --quiet docs docs/_build

dist: setup
	$(BIN)/python -m build

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

pytest: setup
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

test: setup
	$(MAKE) --jobs=3 lint docs pytest
