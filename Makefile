PYTHON ?= python3
BIN := .venv/bin
# The pins are the last that run on 3.11, and those of NumPy and Ansible don't run on 3.15.
PINS = $(shell $(PYTHON) -c 'import sys; sys.version_info < (3, 15) and print("--constraint constraints.txt")')
DEMO := $(BIN)/reconcile -i inventories/demo.ini -p policies/demo.yaml

.PHONY: install demo test lint test-lab test-package test-vagrant bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PINS) --editable '.[dev]'
	@touch $@

demo: install
	@rm -rf inventories/.simulated
	$(DEMO) --dry-run
	$(DEMO) --yes --wait 1h

# Many tests wait for a worker to prove steady, so there are more processes than cores.
test: install
	$(BIN)/python -m compileall -q reconciler
	$(BIN)/pytest -q -n 6 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs root on Debian 12. LAB picks folders of tests/lab, such as LAB="slurm services".
test-lab: install
	tests/lab/install
	$(BIN)/python -m compileall -q reconciler
	tests/lab/parallel $(BIN)/pytest $(LAB)

test-package: install
	tests/lab/install packaging
	$(BIN)/pytest -q tests/packaging

test-vagrant: install
	tests/vagrant/run $(BIN)/pytest -q -x tests/vagrant

# Needs root, as the lab does. DATA adds the benchmarks on public data: see docs/benchmarks.md.
bench: install
	tests/lab/install slurm
	$(BIN)/python -m compileall -q reconciler
	tests/lab/run $(BIN)/python -m benchmarks.ssh --repeats 5
	tests/lab/run $(BIN)/python -m benchmarks.slurm_bulk
	tests/lab/run $(BIN)/python -m benchmarks.desks
	tests/lab/run $(BIN)/python -m benchmarks.maintenance
	$(BIN)/python benchmarks/offline_plan.py
	$(BIN)/python benchmarks/offline_plan.py --large --runs 1
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/keys.py
	$(BIN)/python benchmarks/status.py
ifdef DATA
	$(BIN)/python benchmarks/inventories.py $(DATA)/inventories
	$(BIN)/python benchmarks/allocator.py $(DATA)
	$(BIN)/python benchmarks/backtests.py $(DATA)/traces
endif
