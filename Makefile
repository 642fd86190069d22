PYTHON ?= python3
VENV ?= .venv
# What to install. CI gives a built wheel.
PACKAGE ?= -e .
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: install demo test check bench pin

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) $(PACKAGE)
	touch $@

$(VENV)/.with-%: $(VENV)/.installed
	$(PIP) $(PACKAGE)"[$*]"
	touch $@

demo: install
	$(BIN)/tillwatch demo

test: $(VENV)/.with-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

check: $(VENV)/.with-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.with-bench
	$(BIN)/python benchmarks/everything.py

# Move every pin to the newest version that pyproject.toml allows.
pin:
	rm -rf build/pin
	$(PYTHON) -m venv build/pin
	build/pin/bin/python -m pip install --quiet --disable-pip-version-check -e ".[dev]"
	build/pin/bin/python -m pip freeze --exclude-editable > constraints.txt
