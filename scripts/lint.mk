# Formatters and linters.

SOURCE_FOLDERS := shim tests scripts
C_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.[ch]' -o -name '*.cu')
PAGE_SCRIPTS = $(wildcard $(PAGE)/*.js $(PAGE)/*.ts)
SHELL_SCRIPTS = $(shell grep -rlE '^.!/(usr/)?bin/(env )?(ba)?sh' $(SOURCE_FOLDERS) .ci)
# Python that is neither a test nor a test's subject.
TYPED_PYTHON = $(shell find scripts tests/bench -name '*.py')
LINT_BUILD := $(BUILD)/lint
LINTERS := lint-floors lint-format lint-python lint-shell lint-page lint-c

.PHONY: lint format $(LINTERS)

lint: ## run every linter, with warnings as errors
	@$(MAKE) --keep-going --output-sync $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) $(LINTERS)

format: $(LINT_TOOLS) ## format the C, JavaScript and Python sources
	@$(VENV)/bin/clang-format -i $(C_FILES) $(PAGE_SCRIPTS)
	@$(VENV)/bin/ruff format $(SOURCE_FOLDERS)

lint-floors:
	@scripts/check-floors shim

lint-format: $(LINT_TOOLS)
	@$(VENV)/bin/clang-format --dry-run --Werror $(C_FILES) $(PAGE_SCRIPTS)
	@$(VENV)/bin/ruff format --quiet --diff $(SOURCE_FOLDERS)

# mypy reads the types of Hatchling, which the wheel's build hook extends.
lint-python: $(LINT_TOOLS) $(PACKAGING_TOOLS)
	@$(VENV)/bin/ruff check --quiet $(SOURCE_FOLDERS)
	@$(VENV)/bin/mypy --no-error-summary $(TYPED_PYTHON)

lint-shell:
	@scripts/require shellcheck
	@shellcheck $(SHELL_SCRIPTS)

lint-page:
	@scripts/require typescript
	@tsc --project $(PAGE)

# A second build, so that clang-tidy sees each file with its real flags, and only when it changed.
lint-c: $(LINT_BUILD)/checks-changed
	@scripts/require clang-tidy
	@REAL_CC="$(CC)" $(MAKE) --silent BUILD="$(LINT_BUILD)" DEPS="$(DEPS)" WERROR=1 \
		CC="$(CURDIR)/scripts/tidy-cc" test-programs

$(LINT_BUILD)/checks-changed: .clang-tidy scripts/tidy-cc
	@rm -rf $(@D) && mkdir -p $(@D) && touch $@
