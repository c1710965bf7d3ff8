PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip --disable-pip-version-check --quiet
# Every target that runs something from .venv depends on this.
VENV := .venv/.ready
LOCK := $(BIN)/uv pip compile --quiet --generate-hashes --universal --python-version 3.11 \
	--custom-compile-command "make lock"

EXAMPLES ?= 300
# Tests start Python hundreds of times, and each start would compile ppaflow again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo check test-quick test test-live model chaos judges bench soak e2e e2e-shell lint format crds manifests image lock

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/make \1\t\2/p' $(MAKEFILE_LIST) | expand -t 17

demo: $(VENV) ## Watch a release reach stable; KEEP=1 stays up, with the board; PPA=ppa:owner/name follows a real PPA
	@$(BIN)/ppaflow sandbox demo $(if $(value PPA),--ppa "$$PPA") $(if $(filter-out 0,$(KEEP)),--keep)

check: $(VENV) ## Lint, and meanwhile run the tests that need no cluster; ARGS go to pytest
	@$(MAKE) --no-print-directory --jobs=2 --output-sync=target lint test-quick

# In the order of their names, so that the few slow files of tests/cli start early.
test-quick: $(VENV) ## Run the tests that need no cluster; ARGS go to pytest
	$(BIN)/pytest -q -n 4 --dist loadfile --no-loadscope-reorder -m "not cluster" $(ARGS)

test: $(VENV) ## Run all the tests, on a real cluster; ARGS go to pytest
	$(BIN)/ppaflow sandbox cluster -- $(BIN)/pytest -n 4 --dist loadfile $(ARGS)

test-live: $(VENV) ## Check the client, read-only, against the real Launchpad: PPA=ppa:owner/name
	@$(BIN)/python tests/live/checks.py "$$PPA"

model: $(VENV) ## Search random histories for a broken promise; EXAMPLES says how many, SEED repeats a search
	MODEL_EXAMPLES=$(EXAMPLES) MODEL_SEED=$(SEED) $(BIN)/pytest -n 2 --dist worksteal tests/model $(ARGS)

chaos: $(VENV) ## Kill and pause real processes under load, and check the promises; ARGS=--help lists the options
	$(BIN)/python -m qa.chaos $(ARGS)

judges: $(VENV) ## Compare the dependency check with dose-debcheck and apt on Debian 12's backports
	$(BIN)/python -m qa.judges $(ARGS)

bench: $(VENV) ## Measure speed and size beside a textbook kopf operator; ARGS names benchmarks
	$(BIN)/python -m qa.bench $(ARGS)
	$(if $(ARGS),,$(BIN)/ppaflow sandbox cluster --no-node -- $(BIN)/python -m qa.bench.cli)
	$(if $(ARGS),,$(BIN)/python -m qa.bench.board)

soak: $(VENV) ## Run for an hour, and show memory and disk
	$(BIN)/python -m qa.bench soak

e2e: $(VENV) ## Build the image, install the chart and test ppaflow in Pods; ARGS go to pytest
	$(BIN)/python -m qa.e2e test $(ARGS)

e2e-shell: $(VENV) ## Open a shell on the cluster of `make e2e`, ready for docs/install.md
	$(BIN)/python -m qa.e2e shell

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

manifests: $(VENV) ## Copy deploy/crds into the chart, and write deploy/base from the chart
	rm -f charts/ppaflow/files/crds/*.yaml
	cp deploy/crds/*.yaml charts/ppaflow/files/crds/
	helm=$$($(BIN)/ppaflow sandbox tool helm) && \
		objects=$$("$$helm" template ppaflow charts/ppaflow --namespace ppaflow --set crds.install=false) && \
		printf '# Generated from charts/ppaflow by `make manifests`.\n%s\n' "$$objects" > deploy/base/ppaflow.yaml

image: $(VENV) ## Build the image into build/ppaflow.tar, with or without a container engine
	$(BIN)/python -m qa.e2e image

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
