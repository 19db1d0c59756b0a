# Host programs for the end-to-end tests. They link to the simulated libraries.

E2E_OUT := $(BUILD)/e2e
E2E_RUNTIME := $(BUILD)/sim/libcudart.so.13
E2E_LINK = $(CC) $(COMMON_CFLAGS) $(LDFLAGS)

.PHONY: e2e-programs e2e-needs
e2e-test: e2e-needs
e2e-needs:
	@scripts/require jemalloc tcmalloc locales

e2e-programs: $(E2E_OUT)/script $(E2E_OUT)/libpython_bridge.so

$(E2E_OUT)/script: tests/e2e/programs/script.c $(E2E_RUNTIME)
	@mkdir -p $(@D)
	$(E2E_LINK) $< $(E2E_RUNTIME) -ldl -o $@

$(E2E_OUT)/libpython_bridge.so: tests/e2e/python/bridge.c $(BUILD)/obj/libshim.a $(E2E_RUNTIME)
	@mkdir -p $(@D)
	$(E2E_LINK) -Ishim -fPIC -shared $(filter-out %.h,$^) -ldl -o $@

-include tests/e2e/hosts/hosts.mk $(wildcard $(E2E_OUT)/*.d)
