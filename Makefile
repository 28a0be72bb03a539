BIN := .venv/bin
BUILD := build/dev
JOBS ?= $(shell nproc)
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Relative paths let checkouts share one compiler cache.
export CCACHE_BASEDIR := $(CURDIR)

CPP_FILES = $(shell find src tests/cpp -name '*.cpp' -o -name '*.h')
# The lock lets several shells build in one checkout.
LOCKED = flock $(BUILD).lock

.PHONY: setup environment build demo test test-cpp test-python test-install lint tidy format \
        bench scale wheel lock

setup: build

environment:
	@scripts/setup.sh

build: environment
	@mkdir -p $(BUILD)
	@test -f $(BUILD)/build.ninja || $(LOCKED) $(BIN)/cmake -S . -B $(BUILD) -G Ninja \
	  -DCMAKE_BUILD_TYPE=Release -DONNXPORT_TESTS=ON -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python
	@$(LOCKED) $(BIN)/cmake --build $(BUILD) -j $(JOBS)
	@$(LOCKED) $(BIN)/cmake --install $(BUILD) --prefix python > /dev/null

demo: setup
	$(BIN)/python examples/demo.py build/demo.onnx

test: test-cpp test-python

test-cpp: setup
	@$(LOCKED) $(BIN)/cmake --build $(BUILD) -j $(JOBS) --target onnxport_tests
	$(BUILD)/onnxport_tests --gtest_brief=1

test-python: setup
	$(BIN)/pytest -q

test-install: wheel
	scripts/test_install.sh

lint: setup
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

tidy: setup
	printf '%s\n' $(filter %.cpp,$(CPP_FILES)) | xargs -P $(JOBS) -n 1 $(BIN)/clang-tidy --quiet -p $(BUILD)

format: environment
	$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

# make bench MODELS="resnet50 bert"
bench: setup
	$(BIN)/python bench/export_time.py $(MODELS)

scale: setup
	$(BIN)/python bench/convert_scale.py

# auditwheel copies the system's libraries into the wheel.
wheel: environment
	rm -rf dist build/unrepaired
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(BIN)/uv build --wheel --no-build-isolation \
	  --python $(BIN)/python -C build-dir=build/wheel --out-dir build/unrepaired
	$(BIN)/auditwheel repair --wheel-dir dist build/unrepaired/*.whl

lock:
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --python $(BIN)/python \
	  pyproject.toml --extra torch --group dev --output-file requirements.lock
