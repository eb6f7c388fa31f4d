PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test test-segment test-windows stress false-positives lint bench bench-quick bench-headline fixtures docs pins

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[all,test,lint]"
	touch $@

demo: install
	$(BIN)/invasion-core batch data_fixtures/organoids.parquet -o demo/organoids.scores.parquet
	$(BIN)/invasion-core report data_fixtures/organoids.parquet --group tumor --feature k14 -o demo/report.html

test: install
	$(BIN)/python -m pytest -q -n auto --dist loadgroup -p no:benchmark -m "not segment"

# The tests that need PyTorch. They download the pretrained model.
test-segment: install
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[segment]"
	$(BIN)/python -m pytest -q -p no:benchmark -m segment

# `make test` runs a small share of these.
stress: install
	$(BIN)/python -m tests.stress.mutations 2000
	$(BIN)/python -m tests.stress.kills 200

# Rewrites the table in docs/methods/false-positives.md. `ONLY=screen` measures only the rows of that command or data set.
DATA ?= ../shared/data
false-positives: install
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.null_check $(DATA) $(ONLY)

# The tests on Windows Python, under Wine. Needs `wine`, `ld` and `micromamba`. `ONLY=` picks tests as `pytest -k` does.
WINDOWS ?= $(CURDIR)/build/windows
# Wine's own C runtime lacks functions that NumPy needs. With no Mono or Gecko, it asks to download nothing.
WINE := WINEPREFIX=$(WINDOWS)/wine WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml=" wine
WINDOWS_PYTHON := $(WINE) $(WINDOWS)/python/python.exe

# Under Wine, Python cannot write to a file that the shell opened, so its output goes through a pipe.
test-windows: SHELL := bash
test-windows: .SHELLFLAGS := -o pipefail -c
test-windows: $(WINDOWS)/.installed
	$(WINDOWS_PYTHON) -m pytest -q -p no:benchmark $(if $(ONLY),-k "$(ONLY)") < /dev/null 2>&1 | cat

# Python 3.12 calls functions that Wine 8 lacks. So do wheels written in Rust, for which `ld` forwards one to its older name.
$(WINDOWS)/.installed: pyproject.toml constraints.txt
	rm -rf $(WINDOWS)/python
	$(PYTHON) -m venv $(WINDOWS)/tools
	$(WINDOWS)/tools/bin/pip install --quiet uv
	CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes --prefix $(WINDOWS)/python --platform win-64 \
		--override-channels --channel conda-forge python=3.11
	rm -rf $(WINDOWS)/python/lib  # laid out for Linux, and Wine would take it for Lib
	$(WINE) winecfg -v win10
	echo 'EXPORTS ProcessPrng = advapi32.SystemFunction036' > $(WINDOWS)/random.def
	ld -m i386pep --shared -e 0 -o $(WINDOWS)/python/bcryptprimitives.dll $(WINDOWS)/random.def
	$(WINDOWS)/tools/bin/uv pip install --quiet --python $(WINDOWS)/tools --target $(WINDOWS)/python/Lib/site-packages \
		--python-platform x86_64-pc-windows-msvc --python-version 3.11 \
		-c constraints.txt -r pyproject.toml --extra all --extra test pip setuptools
	$(WINDOWS_PYTHON) -m pip install -qqq --no-index --no-deps --no-build-isolation -e . < /dev/null 2>&1 | cat
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# `make bench ONLY=shape` runs the benchmarks that `pytest -k shape` picks, and rewrites only their rows.
bench: install
	$(BIN)/python -m pytest -q benchmarks $(if $(ONLY),-k "$(ONLY)") --benchmark-quiet --write-docs

bench-quick: install
	$(BIN)/python -m pytest -q benchmarks -n auto --quick --benchmark-disable

bench-headline: install
	$(BIN)/python -m pytest -q benchmarks --headline --benchmark-quiet

fixtures: install
	$(BIN)/invasion-core simulate -n 360 --tumors 12 -o data_fixtures/organoids.parquet
	$(BIN)/python data_fixtures/make_rois.py

docs: install
	$(BIN)/python docs/make_api.py
	$(BIN)/python docs/make_picture.py
	$(BIN)/python tests/screen/profiling/test_feature_page.py

pins:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt
