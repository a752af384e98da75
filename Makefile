PYTHON_VERSION := $(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
PORT ?= 8080
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --compile-bytecode
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version $(PYTHON_VERSION) --no-header --no-annotate
# Without a floor, the resolver would settle for some ancient release.
WAREHOUSES := 'snowflake>=6.20' 'microsoft-mssql>=4.7' 'oracle>=4.7' 'databricks>=7.23' 'trino>=6.7'
ON_THE_LOWEST := tests/lowest tests/sources/test_sas.py tests/config/test_model_file.py \
	tests/airflow/test_nights.py::test_a_night_through_the_dag_stores_the_same_figures_as_run \
	tests/notifications/test_channels.py::test_each_is_told_once_with_the_subject_and_a_link
# The statistics, the readers, the commands, a few whole nights of each kind, and the released stores.
# None starts PostgreSQL or Airflow.
QUICK := tests/metrics tests/config tests/test_periods.py tests/profiling/test_kernel.py \
	$(foreach name,delimited furniture ids parquet parts spellings,tests/sources/test_$(name).py) \
	tests/pipeline/test_day_states.py tests/pipeline/test_false_greens.py tests/cli/test_commands.py \
	tests/checks/test_rules.py tests/pipeline/test_outcome_feeds.py tests/cohorts/test_book_revenue.py \
	tests/classes/test_figures.py tests/fairness/test_figures.py tests/values/test_value_product.py \
	tests/ratings/test_rating_statistics.py tests/ratings/test_rating_reports.py \
	tests/store/test_released.py tests/test_notebook.py tests/test_docs.py::test_links_lead_somewhere
# Files start in the order that tests/conftest.py gives them.
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo up test quick test-providers test-spark test-lowest test-latest resolve lint bench lock

demo: $(VENV)/.installed
	@$(BIN)/scorewatch demo

up: export SCOREWATCH_MODELS ?= $(CURDIR)/include/models
up: $(VENV)/.installed
	@$(BIN)/scorewatch up --port $(PORT)

test: $(VENV)/.installed-dev
	$(PYTEST)

quick: $(VENV)/.installed-dev
	$(PYTEST) -q $(QUICK)

# Needs MariaDB's server and its client's headers.
test-providers: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(VENV)/providers
	$(BIN)/uv pip install --quiet --python $(VENV)/providers -r tests/providers/requirements.txt -e .
	$(VENV)/providers/bin/pytest tests/providers

# Resolves the package beside today's warehouse providers, and under Airflow's constraints.
resolve: | $(BIN)/uv
	printf 'apache-airflow-providers-%s\n' $(WAREHOUSES) \
		| $(COMPILE) pyproject.toml --extra lakehouse - > /dev/null
	$(COMPILE) pyproject.toml --extra lakehouse -c tests/lowest/airflow-constraints.txt > /dev/null

# The oldest version of each dependency that pyproject.toml allows. The tools' own do not matter.
test-lowest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip compile --quiet --python $(VENV)/lowest --resolution lowest-direct \
		pyproject.toml --extra lakehouse -o $(VENV)/lowest/pins.txt
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest -r $(VENV)/lowest/pins.txt -e . \
		aiosmtpd hypothesis 'moto[server]' pytest
	$(VENV)/lowest/bin/pytest $(ON_THE_LOWEST)

# A night of each engine on the wheel, with the newest libraries that it allows. Needs Java 17.
test-latest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/latest
	$(BIN)/uv build --quiet --wheel --python $(VENV)/latest --out-dir $(VENV)/latest/dist
	$(BIN)/uv pip install --quiet --python $(VENV)/latest --group spark \
		"$$(echo $(VENV)/latest/dist/*.whl)[spark]"
	$(VENV)/latest/bin/pytest tests/spark/test_connect.py

# Needs Java 17. PySpark is kept apart, since Great Expectations imports it wherever it is.
test-spark: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(VENV)/spark
	$(BIN)/uv pip install --quiet --python $(VENV)/spark \
		-r requirements.txt -r tests/spark/requirements.txt -e .
	$(VENV)/spark/bin/pytest tests/spark

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.run

# Keeps the pins that still suit pyproject.toml. `make lock UPGRADE=--upgrade` renews them all.
lock: | $(BIN)/uv
	$(COMPILE) $(UPGRADE) pyproject.toml --extra deploy --extra lakehouse -o requirements.txt
	$(COMPILE) $(UPGRADE) --group dev -c requirements.txt -o requirements-dev.txt
	$(COMPILE) $(UPGRADE) pyproject.toml --group providers -o tests/providers/requirements.txt
	$(COMPILE) $(UPGRADE) --group spark -c requirements.txt -o tests/spark/requirements.txt

# An environment of another Python, or whose interpreter is gone, is rebuilt.
ifeq ($(filter $(PYTHON_VERSION).%,$(shell $(BIN)/python --version 2>/dev/null)),)
.PHONY: $(BIN)/uv
endif
$(BIN)/uv:
	@sh deploy/create_venv.sh $(PYTHON_VERSION) $(VENV)

$(VENV)/.installed: requirements.txt pyproject.toml $(BIN)/uv
	$(INSTALL) --quiet -r requirements.txt -e .
	$(BIN)/python -m compileall -q include/scorewatch
	@touch $@

$(VENV)/.installed-dev: requirements-dev.txt $(VENV)/.installed
	$(INSTALL) --quiet -r requirements.txt -r requirements-dev.txt
	@touch $@
