PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNEL := $(wildcard logscan/scanner/kernel/*.* logscan/scanner/kernel/*/*.* logscan/scanner/kernel/*/*/*.*)
GRAMMAR := $(wildcard logscan/language/*.lark logscan/language/*/*.lark)
FLOORS := build/floors
PORTABLE := build/portable
IN_FIREFOX := tests/console/page/test_in_firefox.py
FUZZERS := scan functions regex
FUZZ_SECONDS ?= 300
FUZZ_RUNS ?= 5000

.PHONY: demo test test-slow test-browser test-examples test-install test-floors test-crashes lint lint-js docs bench fuzz clean
.PHONY: test-firefox test-portable test-sanitized $(FUZZERS:%=sanitize-%) $(FUZZERS:%=fuzz-%)

demo: $(VENV)/.run
	$(BIN)/logscan demo

# Many tests start the command, which would otherwise be compiled each time where Python writes no bytecode.
# Many also wait for a server or a job, so four at a time are quicker even on two cores.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q logscan
	$(BIN)/pytest --numprocesses 4 $(ARGS)

test-slow: $(VENV)/.dev
	$(BIN)/pytest -m slow --numprocesses 4 $(ARGS)

# Needs Debian's chromium and chromium-driver.
test-browser: $(VENV)/.dev
	SE_OFFLINE=true SE_AVOID_STATS=true $(BIN)/pytest -m browser tests/console/page --ignore $(IN_FIREFOX) $(ARGS)

# Needs Debian's firefox-esr.
test-firefox: $(VENV)/.dev
	$(BIN)/pytest -m browser $(IN_FIREFOX) $(ARGS)

test-examples: $(VENV)/.dev
	$(BIN)/pytest -m examples --numprocesses 2 tests/test_examples.py $(ARGS)

# Fetches the dependencies, and takes the project from its last commit.
test-install: $(VENV)/.dev
	$(BIN)/pytest -m install tests/test_install.py $(ARGS)

# Each direct dependency is at the lowest version that pyproject.toml allows.
test-floors: $(FLOORS)/.installed
	$(FLOORS)/bin/python -m compileall -q logscan
	$(FLOORS)/bin/pytest -m 'not (browser or examples or install)' --numprocesses 4 $(ARGS)

test-crashes: $(VENV)/.dev
	$(BIN)/pytest tests/transform/test_transform_state.py -m slow -k kills --kill-rounds 50 $(ARGS)
	$(BIN)/pytest --numprocesses 2 tests/scanner/test_following.py -k each_line --follow-seeds 200

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Needs Node.js 18 or later, and npm.
lint-js: node_modules/.package-lock.json
	node_modules/.bin/eslint --max-warnings 0 logscan/console/static eslint.config.js

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

docs: $(VENV)/.run
	$(BIN)/python -m logscan.functions.manual > docs/functions.md

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.run $(ARGS)

# The kernel with no SIMD, under the tests that reach its searches.
test-portable: $(PORTABLE)/.installed
	$(PORTABLE)/bin/logscan --version | grep "SIMD: portable"
	$(PORTABLE)/bin/python -m pytest -m '' --numprocesses 2 tests/scanner/test_kernel*.py tests/planner/test_byte_filter.py $(ARGS)

# These two need clang with its sanitizer runtimes (Debian: clang and libclang-rt-dev). The short pass starts from the
# seeds alone, and `fuzz` also from what it found before.
test-sanitized: $(FUZZERS:%=sanitize-%)

fuzz: $(FUZZERS:%=fuzz-%)

$(FUZZERS:%=sanitize-%): sanitize-%: build/fuzz/fuzz_%
	rm -rf build/fuzz/short/$*
	$(call run_fuzzer,build/fuzz/short/$*,-seed=1 -runs=$(FUZZ_RUNS))

$(FUZZERS:%=fuzz-%): fuzz-%: build/fuzz/fuzz_%
	$(call run_fuzzer,build/fuzz/corpus/$*,-max_total_time=$(FUZZ_SECONDS))

# Takes the corpus's folder and libFuzzer's options.
define run_fuzzer
mkdir -p $(1)
$< $(2) -max_len=2048 -timeout=60 -dict=tests/fuzz/tokens.dict -artifact_prefix=build/fuzz/$*- \
	$(1) tests/fuzz/seeds/$* 2> $(1).log || { tail -n 100 $(1).log; false; }
tail -n 1 $(1).log
endef

build/fuzz/fuzz_%: tests/fuzz/fuzz_%.cpp tests/fuzz/checks.h $(KERNEL)
	mkdir -p build/fuzz
	clang++ -std=c++17 -gline-tables-only -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-D_GLIBCXX_ASSERTIONS $(CXXFLAGS) -Ilogscan/scanner/kernel $< -o $@

clean:
	rm -rf $(VENV) build logscan-demo node_modules

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(FLOORS)/.installed: pyproject.toml CMakeLists.txt $(KERNEL)
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/pip install --quiet uv
	$(FLOORS)/bin/uv pip install --quiet --python $(FLOORS) --resolution lowest-direct --editable ".[dev,azure,gcs,oss]"
	touch $@

# It has its own kernel, and takes every other package from the main environment.
$(PORTABLE)/.installed: pyproject.toml CMakeLists.txt $(KERNEL) | $(VENV)/.dev
	$(BIN)/python -m venv --clear --without-pip $(PORTABLE)
	$(BIN)/pip --python $(PORTABLE) install --quiet --no-deps --editable . \
		--config-settings cmake.define.LOGSCAN_PORTABLE=ON
	realpath $(VENV)/lib/python*/site-packages > "$$(echo $(PORTABLE)/lib/python*/site-packages)/main.pth"
	touch $@

# A stamp for each set of extras. A change to the kernel or the grammar rebuilds it.
$(VENV)/.run $(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml CMakeLists.txt $(KERNEL) $(GRAMMAR) | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".$(if $(filter run,$*),,[$*])"
	touch $@
