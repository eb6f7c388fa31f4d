PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test lint bench bench-quick fixtures docs pins

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[all,test,lint]"
	touch $@

demo: install
	$(BIN)/invasion-core batch data_fixtures/organoids.parquet -o demo/organoids.scores.parquet
	$(BIN)/invasion-core report data_fixtures/organoids.parquet --group tumor --feature k14 -o demo/report.html

test: install
	$(BIN)/python -m pytest -q -n auto --dist loadgroup -p no:benchmark

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# `make bench ONLY=shape` runs the benchmarks that `pytest -k shape` picks, and rewrites only their rows.
bench: install
	$(BIN)/python -m pytest -q benchmarks $(if $(ONLY),-k "$(ONLY)") --benchmark-quiet --write-docs

bench-quick: install
	$(BIN)/python -m pytest -q benchmarks -n auto --quick --benchmark-disable

fixtures: install
	$(BIN)/invasion-core simulate -n 360 --tumors 12 -o data_fixtures/organoids.parquet
	$(BIN)/python data_fixtures/make_rois.py

docs: install
	$(BIN)/python docs/make_api.py
	$(BIN)/python docs/make_picture.py
	$(BIN)/python tests/screen/profiling/test_feature_page.py

pins:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt
