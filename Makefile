# `make help` lists the targets, and docs/building.md the variables.

BUILD ?= build
DEPS ?= $(BUILD)/deps
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
DATADIR ?= $(PREFIX)/share
CFLAGS ?= -O2 -g
# Off for users, so that a newer compiler's new warning does not stop their build.
WERROR ?= 0

COMMON_CFLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra $(if $(filter 1,$(WERROR)),-Werror) \
	-pthread -MMD -MP -isystem $(CUDA_INCLUDE) $(CFLAGS)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

include scripts/setup.mk
-include shim/shim.mk tests/sim/sim.mk tests/unit/unit.mk tests/e2e/e2e.mk
-include tests/gpu/gpu.mk tests/bench/bench.mk tests/real/real.mk
-include tests/sweep/sweep.mk tests/races/races.mk tests/fuzz/fuzz.mk scripts/lint.mk
include scripts/packaging/packaging.mk

.PHONY: all test test-programs e2e-test install uninstall clean distclean help

all: lib sim ## build the library, the command and the simulated GPU

test-programs: all sim-selftest unit-programs e2e-programs gpu-programs bench-programs

test: test-programs $(TEST_TOOLS) ## run every test that needs no GPU
	@$(MAKE) unit-test
	@$(MAKE) e2e-test

e2e-test: test-programs $(TEST_TOOLS) ## run the end-to-end tests (PYTEST_ARGS='-k name')
	STEPPROF_BUILD="$(abspath $(BUILD))" $(VENV)/bin/pytest tests/e2e $(PYTEST_ARGS)

INSTALL_PLACES = "$(BINDIR)" "$(LIBDIR)" "$(DATADIR)" "$(DESTDIR)"

install: cli ## install under PREFIX (/usr/local), staged in DESTDIR if set
	@scripts/install-files install "$(BUILD)" $(INSTALL_PLACES)

uninstall: ## remove what `make install` installed
	@scripts/install-files remove "$(BUILD)" $(INSTALL_PLACES)

# The file that set-up leaves proves that BUILD is ours to empty.
clean: ## remove what was built, but keep the downloads
	@[ ! -f "$(SETUP)" ] || find "$(BUILD)/" -mindepth 1 -maxdepth 1 \
		! -name deps ! -name "$(notdir $(SETUP))" -exec rm -rf {} +

distclean: ## remove the build folder, downloads too
	@[ ! -f "$(SETUP)" ] || rm -rf "$(BUILD)"

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
