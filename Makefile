# Each target sets up what it needs. Choose an interpreter with `make PYTHON=python3.12 ...`.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: help demo test bench chaos server

help:
	@echo "make demo    watch the whole story on a real server"
	@echo "make test    lint, check types and imports, and run the tests"
	@echo "make bench   compare speed with other queues (options in ARGS=...)"
	@echo "make chaos   kill processes under load and count what was lost (options in ARGS=...)"

demo: .venv/runtime.stamp
	@$(BIN)/reactor demo

test: .venv/dev.stamp server
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 $(ARGS)

bench: server
	$(BIN)/python -m bench $(ARGS)

chaos: server
	$(BIN)/python -m bench.chaos $(ARGS)

server: .venv/runtime.stamp
	@$(BIN)/python -m signalstream.server

.venv/runtime.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Signal Reactor into .venv ..."
	@$(INSTALL) --editable .
	@touch $@

.venv/dev.stamp: .venv/runtime.stamp
	@echo "Installing the development tools into .venv ..."
	@$(INSTALL) --editable '.[dev]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	  echo "Python 3.11 or later is needed, and '$(PYTHON)' is older or missing." >&2; \
	  echo "Install one, then name it: make PYTHON=python3.12 $(MAKECMDGOALS)" >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || { \
	  echo "'$(PYTHON)' cannot create a virtual environment: it lacks venv or ensurepip." >&2; \
	  echo "On Debian and Ubuntu: sudo apt-get install python3-venv" >&2; exit 1; }
	$(PYTHON) -m venv .venv
