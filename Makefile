# make report [DATA=challenge-2012] [EFFORT=standard] [PROTOCOL=paper] [OUT=reports] [NOTEBOOKS="01 02"]
# make test
# make peers    fetches the programs that some tests compare with (Linux x86-64)
# make lab

PYTHON ?= python3
BIN := .venv/bin

# Options reach the shell as variables, so a path may hold spaces and quotes. Only those on the command
# line count: DATA and OUT are common names in people's environments.
option = $(if $(and $(filter command,$(origin $1)),$($1)),--$2 "$$$1")

.PHONY: report test lint peers lab

report: .venv/installed
	$(BIN)/python -m vitalscape run $(NOTEBOOKS) $(call option,DATA,data) $(call option,EFFORT,effort) \
		$(call option,PROTOCOL,protocol) $(call option,OUT,out)

lab: .venv/installed
	$(BIN)/python -m jupyterlab

test: lint
	$(BIN)/python -m pytest -n 2 --dist loadgroup

peers: .venv/installed-for-tests
	VITALSCAPE_DATA_DIR= PYTHONPATH=benchmarks $(BIN)/python -c 'import peers; peers.program("PATHSAMPLE")'

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Python 3.15 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[test]"
	touch $@ .venv/installed
