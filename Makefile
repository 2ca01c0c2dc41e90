PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export VIRTUAL_ENV := $(abspath $(VENV))
export PATH := $(BIN):$(PATH)

SOURCES := Cargo.toml Cargo.lock $(shell find rust -type f)

.PHONY: build demo test lint format bench calibrate

build: $(VENV)/.built

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/pip install --quiet --group dev
	touch $@

$(VENV)/.built: $(VENV)/.installed $(SOURCES)
	PIP_QUIET=1 $(BIN)/maturin develop --quiet --release --locked
	touch $@

demo: build
	$(BIN)/python examples/demo.py

test: build
	cargo test --quiet --locked --package permutant-core
	$(BIN)/pytest --quiet

lint: $(VENV)/.installed
	cargo fmt --check
	cargo clippy --quiet --locked --all-targets -- --deny warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

format: $(VENV)/.installed
	cargo fmt
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# Settings that pin OpenBLAS to an older kernel would slow the peers.
bench: build
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/pytest --quiet --timeout=0 benches $(ARGS)

calibrate: build
	PYTHONPATH=tests $(BIN)/python benches/calibration.py $(ARGS)
	$(BIN)/python benches/false_positives.py
