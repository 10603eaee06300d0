# pybullet has wheels only up to Python 3.11, and takes minutes to compile elsewhere.
PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin

.PHONY: demo test lint bench docs bytecode

# Each stamp stands for the extra of its name.
.venv/.sim .venv/.docs .venv/.dev: .venv/.%: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@

demo: .venv/.sim
	PATH="$(CURDIR)/$(BIN):$$PATH" sh programs/demo.sh

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Not --quiet, under which a broken link no longer fails the build. The variable hides a notice from the theme.
docs: .venv/.docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

# As in an installed package. Under PYTHONDONTWRITEBYTECODE, every process would otherwise compile the source anew.
bytecode: .venv/.dev
	$(BIN)/python -m compileall -q acl qsl runtime

# One worker more than cores, since tests of real time mostly wait. BLAS threads would only compete with them.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
test: lint bytecode
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses $(WORKERS) --dist worksteal

# make bench ONLY=checker runs benchmarks/checker.py alone.
ONLY ?= $(filter-out __init__ measure,$(basename $(notdir $(wildcard benchmarks/*.py))))
bench: bytecode
	for name in $(ONLY); do $(BIN)/python -m benchmarks.$$name || exit; done
