# A thin layer over CMakePresets.json. docs/development.md describes the targets.

PYTHON ?= python3
BIN := .venv/bin
TF_BIN := .venv-tf/bin
CORPUS := build/corpus
CXX_FILES = $(shell find src tests python -name '*.cpp' -o -name '*.h')

.PHONY: all demo test lint format bench sanitize clean develop-packages test-build
.NOTPARALLEL:

all:
	cmake --preset release --log-level=WARNING
	cmake --build --preset release

demo:
	tools/install_packages.sh build
	$(MAKE) all
	build/regraft optimize examples/demo.onnx -o build/demo.optimized.onnx --check

test: test-build .venv-tf/complete.stamp
	ctest --test-dir build --output-on-failure
	$(BIN)/pytest -q
	$(TF_BIN)/pytest -q tests/tensorflow
	$(MAKE) lint

lint: test-build
	@clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python tools/tidy.py build

format: .venv/test.stamp
	@clang-format -i $(CXX_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

sanitize: .venv/test.stamp
	cmake --preset sanitize --log-level=WARNING
	cmake --build --preset sanitize
	ctest --test-dir build/sanitize --output-on-failure
	REGRAFT=build/sanitize/regraft $(BIN)/pytest -q --ignore=tests/python/package

bench: .venv/bench.stamp all $(CORPUS)/complete.stamp
	$(BIN)/python bench/race.py $(CORPUS)
	$(BIN)/python bench/rewrite_race.py $(CORPUS)
	$(BIN)/python bench/partition_scale.py

clean:
	rm -rf build build-wheel

develop-packages:
	@tools/install_packages.sh build develop

test-build: develop-packages .venv/test.stamp
	cmake --preset test --log-level=WARNING -DREGRAFT_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python
	cmake --build --preset test

.venv/%.stamp: requirements/%.txt requirements/test.txt | develop-packages
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r $<
	touch $@

.venv-tf/complete.stamp: requirements/tensorflow.txt tools/install_tensorflow.py | .venv/test.stamp
	$(BIN)/python tools/install_tensorflow.py .venv-tf
	$(TF_BIN)/python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(CORPUS)/complete.stamp: bench/make_corpus.py | .venv/bench.stamp
	$(BIN)/python bench/make_corpus.py $(CORPUS)
	touch $@
