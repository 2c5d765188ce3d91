PYTHON ?= python3
BIN := .venv/bin
INSTALL = $(BIN)/pip install --no-compile
# pip would compile on one core. A few libraries ship files for other Python versions, which fail.
COMPILE = $(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' .venv/lib/*/site-packages proofloom

.PHONY: install demo test test-types test-default test-operations test-cluster browser docs

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --constraint constraints.txt --editable '.[test]'
	-$(COMPILE)
	touch $@

demo: install
	$(BIN)/proofloom demo
	@echo; echo "To put proofloom on your PATH: source $(BIN)/activate"

test: install browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	@# mypy uses one core, so the tests start beside it.
	$(MAKE) --jobs 2 --no-print-directory test-types test-default

test-types: install
	$(BIN)/mypy

test-default: install browser
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

test-operations: install browser
	$(BIN)/pytest -m operations

test-cluster: install browser
	@{ ls /usr/lib/postgresql/*/bin/initdb && command -v redis-server; } >/dev/null 2>&1 || \
		{ apt-get update && apt-get install --yes --no-install-recommends postgresql redis-server; } || \
		{ echo "Install Debian's postgresql and redis-server."; exit 1; }
	$(BIN)/pytest -m cluster tests/cluster

browser:
	@command -v chromium >/dev/null || { apt-get update && apt-get install --yes chromium; } || \
		{ echo "The tests drive a real browser: put chromium on your PATH."; exit 1; }

docs: install
	$(BIN)/python -m proofloom.cli.reference docs
