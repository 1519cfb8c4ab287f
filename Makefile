# A thin layer over CMakePresets.json. docs/development.md describes the targets.

PYTHON ?= python3
BIN := .venv/bin
TF_BIN := .venv-tf/bin
CORPUS := build/corpus
FUZZ_SECONDS ?= 600
CXX_FILES = $(shell find examples include python src tests -name '*.cpp' -o -name '*.h')

.PHONY: all demo test lint format bench sanitize fuzz clean develop-packages test-build
.NOTPARALLEL:

all:
	-@$(MAKE) --silent .venv/conda.stamp
	cmake --preset release --log-level=WARNING -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python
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
	REGRAFT=build/sanitize/regraft $(BIN)/pytest -q --ignore=tests/python/package --ignore-glob="*_in_runtime.py"

fuzz: all .venv-tf/complete.stamp
	@tools/install_packages.sh fuzz
	cmake --preset fuzz --log-level=WARNING
	cmake --build --preset fuzz
	PYTHONPATH=bench:tests/python:tests/tensorflow $(TF_BIN)/python tests/fuzz/seeds.py build/fuzz/inputs
	$(PYTHON) tests/fuzz/run.py build/fuzz $(FUZZ_SECONDS)

bench: .venv/bench.stamp .venv-tf/complete.stamp all $(CORPUS)/complete.stamp
	$(BIN)/python bench/race.py $(CORPUS)
	$(BIN)/python bench/make_other_models.py build/other-models
	$(BIN)/python bench/race.py build/other-models
	$(BIN)/python bench/runtime_race.py $(CORPUS)
	$(BIN)/python bench/optimize_scale.py $(CORPUS)
	$(BIN)/python bench/rewrite_race.py $(CORPUS)
	$(BIN)/python bench/partition_scale.py
	$(TF_BIN)/python bench/legalize_race.py
	$(TF_BIN)/python -m pip install --quiet --disable-pip-version-check tf2onnx==1.17.0
	$(TF_BIN)/python bench/convert_race.py
	$(BIN)/python bench/make_epilogues.py build/epilogues
	for models in build/epilogues $(CORPUS); do for threads in 1 2; do \
	  $(BIN)/python bench/fuse_race.py $$models $$threads || exit; done; done

clean:
	rm -rf build build-wheel

develop-packages:
	@tools/install_packages.sh build develop

test-build: develop-packages .venv/test.stamp
	cmake --preset test --log-level=WARNING -DREGRAFT_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python
	cmake --build --preset test

.venv/%.stamp: requirements/%.txt requirements/test.txt requirements/conda.txt | develop-packages
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r $<
	touch $@

# Enough to fetch ONNX Runtime's header. Without it, all but libregraft_ort.so is built.
.venv/conda.stamp: requirements/conda.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r $<
	touch $@

# PyPI's build of this release cannot run Flex operators, and later releases round FULLY_CONNECTED unlike
# an NPU. With the tests' own version of Python, it can import the built package.
.venv-tf/complete.stamp: requirements/tensorflow.txt | .venv/test.stamp
	$(BIN)/python tools/conda_install.py .venv-tf tensorflow-cpu=2.19.1 pip \
	  python=$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())')
	$(TF_BIN)/python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(CORPUS)/complete.stamp: bench/make_corpus.py | .venv/bench.stamp
	$(BIN)/python bench/make_corpus.py $(CORPUS)
	touch $@
