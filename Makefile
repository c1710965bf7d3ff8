PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip --disable-pip-version-check --quiet
# Every target that runs something from .venv depends on this.
VENV := .venv/.ready
LOCK := $(BIN)/uv pip compile --quiet --generate-hashes --universal --python-version 3.11 \
	--custom-compile-command "make lock"

.PHONY: help demo test lint format crds lock

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/make \1\t\2/p' $(MAKEFILE_LIST) | expand -t 17

demo: $(VENV) ## Watch ppaflow work; PPA=ppa:owner/name follows a real PPA in Shadow mode
	@$(BIN)/ppaflow sandbox demo $(if $(value PPA),--ppa "$$PPA")

test: $(VENV) ## Run the tests on a real cluster; ARGS go to pytest
	$(BIN)/ppaflow sandbox cluster -- $(BIN)/pytest -n 4 --dist loadfile $(ARGS)

lint: $(VENV) ## Check style, types, import directions and the generated CRDs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	@fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(BIN)/python -m ppaflow.api.crds "$$fresh" && \
		{ diff -ru deploy/crds "$$fresh" || { echo "deploy/crds differs from the models: run make crds"; exit 1; }; }

format: $(VENV) ## Apply ruff's fixes and formatting
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

crds: $(VENV) ## Write deploy/crds from the models
	$(BIN)/python -m ppaflow.api.crds deploy/crds

lock: $(VENV) ## Write the lock files from pyproject.toml; ARGS=--upgrade moves the pins
	$(LOCK) $(ARGS) pyproject.toml --output-file requirements.txt
	$(LOCK) $(ARGS) pyproject.toml requirements-dev.in --extra dev --output-file requirements-dev.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "ppaflow needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv

# The install of ppaflow itself is editable, so once is enough.
$(VENV): requirements-dev.txt | $(BIN)/pip
	$(PIP) install --require-hashes --requirement requirements-dev.txt
	test -x $(BIN)/ppaflow || $(PIP) install --no-deps --no-build-isolation --editable .
	@touch $@

-include mk/*.mk
