BIN := .venv/bin
BUILD := build/dev
NATIVE := $(CURDIR)/build/native
ONNXRUNTIME ?= $(CURDIR)/build/onnxruntime
JOBS ?= $(shell nproc)
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Relative paths let checkouts share one compiler cache.
export CCACHE_BASEDIR := $(CURDIR)

CPP_FILES = $(shell find src tests examples -name '*.cpp' -o -name '*.h')
# The lock lets several shells build in one checkout.
LOCKED = flock $(BUILD).lock

.PHONY: setup environment configure build native demo test test-cpp test-python test-native \
        test-install fuzz fuzz-flow lint tidy format bench scale wheel lock schemas

setup: build

environment:
	@scripts/setup.sh

configure: environment
	@mkdir -p $(BUILD)
	@test -f $(BUILD)/build.ninja || $(LOCKED) $(BIN)/cmake -S . -B $(BUILD) -G Ninja \
	  -DCMAKE_BUILD_TYPE=Release -DONNXPORT_TESTS=ON -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python

build: configure
	@$(LOCKED) $(BIN)/cmake --build $(BUILD) -j $(JOBS)
	@$(LOCKED) $(BIN)/cmake --install $(BUILD) --component python --prefix python > /dev/null

$(ONNXRUNTIME)/lib/libonnxruntime.so:
	scripts/install_onnxruntime.sh $(ONNXRUNTIME)

# The program and the library, from the same objects as the Python module.
native: configure $(ONNXRUNTIME)/lib/libonnxruntime.so
	@$(LOCKED) $(BIN)/cmake -S . -B $(BUILD) -DONNXPORT_NATIVE=ON \
	  -Donnxruntime_DIR=$(ONNXRUNTIME)/lib/cmake/onnxruntime > /dev/null
	@$(LOCKED) $(BIN)/cmake --build $(BUILD) -j $(JOBS) --target onnxport_program
	@$(LOCKED) $(BIN)/cmake --install $(BUILD) --component native --prefix $(NATIVE) > /dev/null

demo: setup
	$(BIN)/python examples/demo.py build/demo.onnx

test: test-cpp test-python

test-cpp: setup
	@$(LOCKED) $(BIN)/cmake --build $(BUILD) -j $(JOBS) --target onnxport_tests
	$(BUILD)/onnxport_tests --gtest_brief=1

test-python: setup
	$(BIN)/pytest -q

test-native: native
	@$(LOCKED) $(BIN)/cmake --build $(BUILD) -j $(JOBS) --target onnxport_without_runtime
	$(BIN)/cmake -S examples/library -B build/example -G Ninja -DCMAKE_PREFIX_PATH=$(NATIVE)
	$(BIN)/cmake --build build/example
	$(BIN)/pytest -q tests/native

# make fuzz DURATION=600 SEED=7
fuzz: configure
	@$(LOCKED) $(BIN)/cmake --build $(BUILD) -j $(JOBS) --target onnxport_fuzz
	rm -rf build/fuzz
	$(BIN)/python tests/fuzz/seeds.py build/fuzz
	$(BUILD)/onnxport_fuzz build/fuzz $(or $(DURATION),120) $(or $(SEED),1)

# make fuzz-flow SEEDS="5000 6000"
fuzz-flow: setup
	$(BIN)/python tests/python/flow_trials.py $(or $(SEEDS),0 1000)

test-install: wheel
	scripts/test_install.sh

lint: setup
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python scripts/check_layers.py

tidy: setup native
	find src tests/cpp -name '*.cpp' | xargs -P $(JOBS) -n 1 $(BIN)/clang-tidy --quiet -p $(BUILD)

format: environment
	$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

# make bench MODELS="resnet50 bert"
bench: setup
	$(BIN)/python bench/export_time.py $(MODELS)
	$(BIN)/python bench/convert_time.py $(MODELS)

scale: setup
	$(BIN)/python bench/convert_scale.py

# auditwheel copies the system's libraries into the wheel.
wheel: environment
	rm -rf dist build/unrepaired
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(BIN)/uv build --wheel --no-build-isolation \
	  --python $(BIN)/python -C build-dir=build/wheel --out-dir build/unrepaired
	$(BIN)/auditwheel repair --wheel-dir dist build/unrepaired/*.whl

schemas: environment
	$(BIN)/python scripts/aten_schemas.py

lock:
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --python $(BIN)/python \
	  pyproject.toml --all-extras --group dev --output-file requirements.lock
