# `make app` and `make test` need only Python 3.11 or later: they set up .venv on first use.
PYTHON ?= $(firstword $(foreach p,python3.11 python3,$(shell command -v $(p))))
BIN := .venv/bin

PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# The tests start many Python processes, which should not each compile what they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: app test quick check goldens lock screenshots

app: .venv/.app
	$(BIN)/ci-explorer app

test: .venv/.dev
	$(PYTEST)

# All but the slow tests; tests/conftest.py says which those are.
quick: .venv/.dev
	$(PYTEST) -m "not slow"

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

goldens: .venv/.dev
	WRITE_GOLDENS=1 $(BIN)/pytest tests/golden
	$(BIN)/python docs/refresh.py

screenshots: .venv/.dev
	$(BIN)/python docs/screenshots.py

# After a change to the dependencies in pyproject.toml.
lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make lock" pyproject.toml -o requirements.txt
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make lock" pyproject.toml --extra dev -c requirements.txt \
		-o tests/requirements.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.app: requirements.txt pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements.txt -e .
	$(BIN)/python -m compileall -q explorer
	touch $@

# Not compiled ahead: the tests import a small part of what is installed.
.venv/.dev: tests/requirements.txt pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r tests/requirements.txt -e .
	touch $@
