PYTHON ?= python3
OLDEST_PYTHON ?= python3.11
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export VIRTUAL_ENV := $(abspath $(VENV))
export PATH := $(BIN):$(PATH)

PACKAGING := $(abspath .venv-packaging)
SOURCES := Cargo.toml Cargo.lock $(shell find rust/core rust/bindings -type f)
FUZZ_CRATE := --manifest-path rust/fuzz/Cargo.toml

.PHONY: build demo test lint format docs bench matrix calibrate fuzz wheel check-install
.PHONY: test-oldest test-oldest-core test-middle differential differential-oldest
.PHONY: test-rust test-torch bench-torch large-data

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

test: build test-rust
	$(BIN)/pytest --quiet

test-rust:
	cargo test --quiet --locked --package permutant-core

.venv-oldest/.installed .venv-middle/.installed: .venv-%/.installed: tests/environments/%.txt pyproject.toml
	$(OLDEST_PYTHON) -m venv --clear .venv-$*
	.venv-$*/bin/pip install --quiet --upgrade "pip>=25.1"
	.venv-$*/bin/pip install --quiet --requirement $< --group test
	touch $@

# `build` leaves the compiled core in python/, where it serves every environment.
FROM_SOURCE := PYTHONPATH=$(CURDIR)/python:$(CURDIR)/tests

test-oldest test-middle: test-%: build .venv-%/.installed
	$(FROM_SOURCE) .venv-$*/bin/pytest --quiet $(ARGS)

CORE_TESTS := callback catboost differential drop_in inputs lightgbm linear pipelines sklearn_trees xgboost

test-oldest-core: build .venv-oldest/.installed
	$(FROM_SOURCE) .venv-oldest/bin/pytest --quiet $(CORE_TESTS:%=tests/test_%.py)

# On Linux, pip's PyTorch brings gigabytes of CUDA. conda and mamba serve as well as micromamba.
CONDA ?= micromamba
TORCH_VENV ?= .venv-torch

$(TORCH_VENV)/.installed: tests/environments/torch.txt
	$(CONDA) create --quiet --yes --prefix $(abspath $(TORCH_VENV)) --override-channels \
		--channel conda-forge python=3.11 pytorch-cpu pip
	$(TORCH_VENV)/bin/pip install --quiet --requirement $<
	touch $@

test-torch: build $(TORCH_VENV)/.installed
	$(FROM_SOURCE) $(TORCH_VENV)/bin/pytest --quiet tests/pytorch docs/recipes/pytorch.md $(ARGS)

DIFFERENTIAL_SECONDS ?= 600
FIRST_SEED ?= 0
DIFFERENTIAL := -m differential --seconds $(DIFFERENTIAL_SECONDS) --first-seed $(FIRST_SEED)

differential: build
	$(FROM_SOURCE) $(BIN)/python $(DIFFERENTIAL)

differential-oldest: build .venv-oldest/.installed
	$(FROM_SOURCE) .venv-oldest/bin/python $(DIFFERENTIAL)

lint: build
	cargo fmt --check
	cargo clippy --quiet --locked --all-targets -- --deny warnings
	cargo fmt --check $(FUZZ_CRATE)
	cargo clippy --quiet $(FUZZ_CRATE) --no-default-features --target-dir target -- --deny warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/stubtest --mypy-config-file pyproject.toml permutant._core
	$(BIN)/lint-imports
	$(BIN)/python scripts/check_rust_cycles.py

format: $(VENV)/.installed
	cargo fmt
	cargo fmt $(FUZZ_CRATE)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# The build runs the manual's examples.
docs: build
	$(BIN)/mkdocs build --quiet --strict

# Settings that pin OpenBLAS to an older kernel would slow the peers.
TIMED := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

bench: build
	$(BIN)/pip install --quiet --group peers
	$(TIMED) $(BIN)/pytest --quiet --timeout=0 benches $(ARGS)

bench-torch: build $(TORCH_VENV)/.installed
	$(FROM_SOURCE) $(TIMED) $(TORCH_VENV)/bin/pytest --quiet --timeout=0 benches/bench_torch.py $(ARGS)

large-data: build
	PYTHONPATH=tests $(TIMED) $(BIN)/python benches/large_data.py $(ARGS)

matrix: build
	PYTHONPATH=tests $(TIMED) $(BIN)/python benches/matrix.py $(ARGS)

CALIBRATIONS ?= calibration calibration_questions calibration_rows calibration_refits calibration_oob false_partners \
	calibration_streams false_positives false_discoveries false_claims elimination

calibrate: build
	for name in $(CALIBRATIONS); do \
		PYTHONPATH=tests $(BIN)/python benches/$$name.py $(ARGS) || exit; \
	done

FUZZ_TARGETS ?= lightgbm xgboost catboost arrays
FUZZ_SECONDS ?= 600

# Nightly Rust brings the address sanitizer, which also enforces the limit on allocations.
fuzz: build
	$(BIN)/pip install --quiet --group fuzz
	$(BIN)/python scripts/fuzz_load.py -max_total_time=$(FUZZ_SECONDS) -timeout=10
	$(BIN)/python rust/fuzz/seeds.py
	for target in $(FUZZ_TARGETS); do \
		cargo +nightly fuzz run --fuzz-dir rust/fuzz --codegen-units 16 $$target -- \
			-max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=256 || exit; \
	done

$(PACKAGING)/.installed: pyproject.toml
	$(PYTHON) -m venv $(PACKAGING)
	$(PACKAGING)/bin/pip install --quiet --upgrade "pip>=25.1"
	$(PACKAGING)/bin/pip install --quiet --group packaging
	touch $@

wheel check-install: export PATH := $(PACKAGING)/bin:$(PATH)

# Zig links against an old glibc. The empty RUSTFLAGS overrides any `target-cpu` of this machine.
wheel: $(PACKAGING)/.installed
	rm -rf dist
	RUSTFLAGS= maturin build --quiet --release --locked --zig --compatibility manylinux2014 --out dist
	maturin sdist --out dist
	abi3audit --strict dist/*.whl
	auditwheel show dist/*.whl

NEWEST_PYTHON ?= python3.13
EXAMPLE ?= README.md

check-install: wheel
	scripts/check_install.sh $(OLDEST_PYTHON) $(CURDIR)/dist/*.whl $(abspath $(EXAMPLE))
	scripts/check_install.sh $(NEWEST_PYTHON) $(CURDIR)/dist/*.whl $(abspath $(EXAMPLE))
	scripts/check_install.sh $(PYTHON) $(CURDIR)/dist/*.tar.gz $(abspath $(EXAMPLE))
	scripts/check_install.sh $(PYTHON) git+file://$(CURDIR) $(abspath $(EXAMPLE))
