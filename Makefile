PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The stamp is named after the files' contents, since a checkout resets their modification times.
INSTALLED := $(VENV)/installed-$(firstword $(shell cat pyproject.toml constraints.txt | cksum))
# Two processes of one thread each fill two cores. tests/conftest.py groups and orders the tests.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup \
	--no-loadscope-reorder --durations 20

.PHONY: install run test test-slow lint docs

install: $(INSTALLED)

run: $(INSTALLED)
	$(BIN)/budgetsweep run cluster.yaml

test: $(INSTALLED)
	$(PYTEST) -m "not slow"

test-slow: $(INSTALLED)
	$(PYTEST) -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/zensical build --strict --clean

$(INSTALLED):
	rm -f $(VENV)/installed*
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
