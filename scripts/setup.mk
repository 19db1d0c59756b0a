# Fetches what the build needs: system packages, NVIDIA's headers and Python tools.

SETUP := $(BUILD)/configured.mk
CHOSEN_CUDA_INCLUDE := $(CUDA_INCLUDE)
GOALS_WITHOUT_SETUP := help clean distclean uninstall format release wheel sdist dist

# Make brings an included file up to date before it starts any other rule, even under -j.
# So no object rule has to name the compiler or the headers as a prerequisite.
ifneq ($(filter-out $(GOALS_WITHOUT_SETUP),$(or $(MAKECMDGOALS),all)),)
include $(SETUP)
endif

$(SETUP): FORCE
	@CC="$(CC)" scripts/configure "$@" "$(DEPS)" "$(CHOSEN_CUDA_INCLUDE)"

# It is built with or without nvml.h, so again when that comes or goes.
NVML_CFLAGS = $(addprefix -isystem ,$(filter-out $(CUDA_INCLUDE),$(NVML_INCLUDE)))
%/collect/nvml.c.o: COMMON_CFLAGS += $(NVML_CFLAGS)
$(BUILD)/obj/shim/collect/nvml.c.o: $(SETUP)

.PHONY: FORCE
FORCE:

VENV := $(DEPS)/venv
TEST_TOOLS := $(VENV)/test.installed
LINT_TOOLS := $(VENV)/lint.installed
PACKAGING_TOOLS := $(VENV)/packaging.installed

$(VENV)/%.installed: scripts/requirements/%.txt
	@scripts/pip-install "$(DEPS)" $<
	@touch $@
