PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint constraints

# Options go in ARGS, or in ANTIPHON_* variables: make run ARGS="--port 9000"
run: .venv/installed
	$(BIN)/antiphon serve $(ARGS)

test: .venv/installed-dev
	$(BIN)/antiphon download
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Pin what is installed now. A local version, as in torch's "+cpu", would tie the pin to one index.
constraints: .venv/installed-dev
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch .venv/installed $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Antiphon needs Python 3.11 or newer. Name one: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
