# Hosts, mock drivers and other preloads, for the tests of hooks, lookups, host safety and sharing.

HOSTS_SRC := tests/e2e/hosts
HOSTS_OUT := $(E2E_OUT)/hosts
HOSTS_DRIVER := $(BUILD)/sim/libcuda.so.1
HOSTS_MOCK := $(HOSTS_OUT)/mock/libcuda.so.1

HOSTS_ON_SIM := $(addprefix $(HOSTS_OUT)/,habits captures profiler endings fork_order quirks wall_clock flood \
	nvml_user fork_at_exit)
HOSTS_PROGRAMS := $(addprefix $(HOSTS_OUT)/,every_entry idle lookups reload renamed) $(HOSTS_ON_SIM)
HOSTS_LIBRARIES := $(patsubst %,$(HOSTS_OUT)/lib%.so,plugin neighbour cuda_shim allocator \
	driver_user nvtx_tool slow_disk bad_disk interrupter usurper)
HOSTS_LINK = $(E2E_LINK) -Ishim $< -Wl,--no-as-needed $(filter-out $< %.h %.def,$^) \
	-Wl,-rpath,'$$ORIGIN',-z,now -ldl -o $@
HOSTS_LINK_LIBRARY = $(HOSTS_LINK) -fPIC -shared -Wl,-soname,$(@F),-Bsymbolic

e2e-programs: $(HOSTS_PROGRAMS) $(HOSTS_LIBRARIES) $(HOSTS_OUT)/old/libcuda.so.1 \
	$(HOSTS_OUT)/O0/libstepprof.so

$(HOSTS_PROGRAMS): $(HOSTS_OUT)/%: $(HOSTS_SRC)/%.c
	@mkdir -p $(@D)
	$(HOSTS_LINK) -rdynamic

$(HOSTS_LIBRARIES): $(HOSTS_OUT)/lib%.so: $(HOSTS_SRC)/%.c
	@mkdir -p $(@D)
	$(HOSTS_LINK_LIBRARY)

$(HOSTS_OUT)/%/libcuda.so.1: $(HOSTS_SRC)/%_driver.c
	@mkdir -p $(@D)
	$(HOSTS_LINK_LIBRARY)

$(HOSTS_OUT)/every_entry $(HOSTS_OUT)/idle $(HOSTS_OUT)/renamed: $(HOSTS_MOCK)
$(HOSTS_ON_SIM): $(HOSTS_DRIVER)
$(HOSTS_OUT)/quirks: HOSTS_LINK += -lm
$(HOSTS_OUT)/profiler: $(BUILD)/sim/libcupti.so.13
$(HOSTS_OUT)/libplugin.so: $(HOSTS_OUT)/libneighbour.so
$(HOSTS_OUT)/libdriver_user.so: $(HOSTS_OUT)/old/libcuda.so.1

# Without optimisation, a C wrapper makes no tail calls.
HOSTS_O0_OBJECTS := $(patsubst %,$(HOSTS_OUT)/O0/%.o,$(wildcard shim/hooks/*.c) shim/base/loader.c)

$(HOSTS_O0_OBJECTS): $(HOSTS_OUT)/O0/%.o: %
	@mkdir -p $(@D)
	$(CC) $(SHIM_CFLAGS) -O0 -U_FORTIFY_SOURCE -c $< -o $@

$(HOSTS_OUT)/O0/libstepprof.so: $(HOSTS_O0_OBJECTS) \
		$(filter-out $(HOSTS_O0_OBJECTS:$(HOSTS_OUT)/O0/%=$(BUILD)/obj/%),$(SHIM_OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ -Wl,-Bsymbolic,-z,now,--exclude-libs,ALL \
		-l:libz.a -pthread -ldl

-include $(wildcard $(HOSTS_OUT)/*.d $(HOSTS_OUT)/*/*.d) $(HOSTS_O0_OBJECTS:.o=.d)
