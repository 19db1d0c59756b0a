# The simulated GPU: driver, runtime, CUPTI, NVML, libraries and replay (docs/simulator.md).

SIM_SRC := tests/sim
SIM_OUT := $(BUILD)/sim
SIM_OBJ := $(BUILD)/obj/sim
SIM_CFLAGS = $(COMMON_CFLAGS) -fPIC -fvisibility=hidden -I$(SIM_SRC) -I$(SIM_OBJ)/names
SIM_LINK = $(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--enable-new-dtags
SIM_LINK_LIBRARY = $(SIM_LINK) -shared -Wl,-soname,$(@F),-Bsymbolic,-z,defs,-rpath,'$$ORIGIN'

sim_objects = $(patsubst $(SIM_SRC)/%.c,$(SIM_OBJ)/%.o,$(wildcard $(SIM_SRC)/$(1)/*.c))
SIM_COMMON := $(call sim_objects,common)
SIM_RUNTIME := $(call sim_objects,runtime)
SIM_CUPTI := $(filter-out %/edition.o,$(call sim_objects,cupti))
SIM_NAMES := $(patsubst %,$(SIM_OBJ)/names/%.inc,driver_errors runtime_errors cupti_results \
	driver_cbids runtime_cbids activity_kinds)
SIM_LIBRARIES := $(addprefix $(SIM_OUT)/,libcuda.so.1 libcuda.so libcudart.so.13 libcudart.so \
	libcudart.so.12 libcudart_static.a libcupti.so.13 libcupti.so.12 libcupti.so)
SIM_SELFTESTS := $(addprefix $(SIM_OUT)/selftest/,driver_cases cupti_cases cupti_misuse cupti_report)

.PHONY: sim sim-selftest
sim: $(SIM_LIBRARIES) $(SIM_OUT)/replay $(SIM_OUT)/run
sim: $(if $(NVML_INCLUDE),$(SIM_OUT)/libnvidia-ml.so.1)
sim-selftest: sim $(SIM_SELFTESTS)
test-programs: sim-selftest

# Tables of enumerator names are read from NVIDIA's headers, so the repository holds no copy.
# Each pattern's first group is the name to keep.
SIM_PATTERN_driver_errors := (CUDA_SUCCESS|CUDA_ERROR_\w+)
SIM_PATTERN_runtime_errors := (cudaSuccess|cudaError\w+)
SIM_PATTERN_cupti_results := (CUPTI_SUCCESS|CUPTI_ERROR_\w+)
SIM_PATTERN_driver_cbids := CUPTI_DRIVER_TRACE_CBID_(cu\w+)
SIM_PATTERN_runtime_cbids := CUPTI_RUNTIME_TRACE_CBID_(_*cuda\w+)
SIM_PATTERN_activity_kinds := CUPTI_ACTIVITY_KIND_(\w+)

$(SIM_NAMES): $(SIM_OBJ)/names/%.inc: $(SIM_SRC)/sim.mk
	@mkdir -p $(@D)
	$(CC) $(filter-out -M%,$(COMMON_CFLAGS)) -E -P -include cupti.h -x c /dev/null -o $@.in
	sed -nE 's/^\s*$(SIM_PATTERN_$*)\s*=\s*([0-9]+)\s*,?\s*$$/[\2] = "\1",/p' $@.in >$@
	@rm $@.in

$(SIM_OBJ)/%.o: $(SIM_SRC)/%.c | $(SIM_NAMES)
	@mkdir -p $(@D)
	$(CC) $(SIM_CFLAGS) -c $< -o $@

$(SIM_OBJ)/cupti/edition-12.o $(SIM_OBJ)/cupti/edition-13.o: $(SIM_OBJ)/cupti/edition-%.o: \
		$(SIM_SRC)/cupti/edition.c | $(SIM_NAMES)
	@mkdir -p $(@D)
	$(CC) $(SIM_CFLAGS) -DSIM_CUPTI_MAJOR=$* -c $< -o $@

$(SIM_OBJ)/runtime/entry_points-12.o: $(SIM_SRC)/runtime/entry_points.c | $(SIM_NAMES)
	@mkdir -p $(@D)
	$(CC) $(SIM_CFLAGS) -DSIM_RUNTIME_MAJOR=12 -c $< -o $@

$(SIM_OUT)/libcuda.so.1: $(call sim_objects,driver) $(SIM_COMMON)
	@mkdir -p $(@D)
	$(SIM_LINK_LIBRARY) -Wl,-z,nodelete $^ -o $@

# NVIDIA's runtime and CUPTI version their symbols by soname, and programs built on them ask for it.
$(SIM_OUT)/libcudart.so.13: $(SIM_RUNTIME)
$(SIM_OUT)/libcudart.so.12: $(SIM_RUNTIME:%/entry_points.o=%/entry_points-12.o)
$(SIM_OUT)/libcudart.so.12 $(SIM_OUT)/libcudart.so.13:
	@mkdir -p $(@D)
	$(SIM_LINK_LIBRARY) -Wl,--default-symver $^ -ldl -o $@

$(SIM_OUT)/libcudart_static.a: $(SIM_RUNTIME)
	@mkdir -p $(@D)
	@rm -f $@
	$(AR) rcs $@ $^

$(SIM_OUT)/libcupti.so.12 $(SIM_OUT)/libcupti.so.13: $(SIM_OUT)/libcupti.so.%: \
		$(SIM_OBJ)/cupti/edition-%.o $(SIM_CUPTI) $(SIM_COMMON)
	@mkdir -p $(@D)
	$(SIM_LINK_LIBRARY) -Wl,--default-symver $^ -ldl -o $@

$(call sim_objects,nvml): SIM_CFLAGS += $(NVML_CFLAGS)

# Clients insist on finding functions that they seldom call. These say "not supported", which is 3.
$(SIM_OBJ)/nvml/stubs.c: $(NVML_INCLUDE)/nvml.h $(SIM_SRC)/sim.mk
	@mkdir -p $(@D)
	@sed -nE 's/.*nvmlReturn_t +DECLDIR +(nvml\w+) *\(.*/\1/p' $< | sort -u | \
		sed 's/.*/__attribute__((weak)) int &(void) { return 3; }/' >$@

$(SIM_OUT)/libnvidia-ml.so.1: $(call sim_objects,nvml) $(SIM_OBJ)/nvml/stubs.c $(SIM_COMMON)
	@mkdir -p $(@D)
	$(SIM_LINK_LIBRARY) -fPIC -g0 -O0 -Wl,-z,nodelete $^ -ldl -o $@

$(SIM_OUT)/libcuda.so: $(SIM_OUT)/libcuda.so.1
	ln -sf $(<F) $@

$(SIM_OUT)/libcudart.so $(SIM_OUT)/libcupti.so: %: %.13
	ln -sf $(<F) $@

# A stub for each function that NVIDIA's headers name and no simulated library defines.
$(SIM_OBJ)/libraries/stubs.c: $(SIM_SRC)/libraries/write-stubs $(filter %.1 %.12 %.13,$(SIM_LIBRARIES))
	@mkdir -p $(@D)
	@nm -D --defined-only $(filter-out $<,$^) | sed 's/.* //; s/@.*//' >$@.defined
	@{ cut -d '"' -f 2 $(filter %_cbids.inc,$(SIM_NAMES)) | sed -E 's/_v[0-9]{4,}$$//'; \
		sed -nE 's/.*CUPTIAPI +(cupti\w+) *\(.*/\1/p' $(CUDA_INCLUDE)/cupti*.h; } | \
		sort -u | grep -vxFf $@.defined | $< >$@
	@rm $@.defined

# Its symbols have no version, so they stand in for those of any release.
$(SIM_OUT)/libsim_libraries.so: $(call sim_objects,libraries) $(SIM_OBJ)/libraries/stubs.c \
		$(SIM_COMMON) $(SIM_OUT)/libcudart_static.a
	$(SIM_LINK_LIBRARY) -fPIC -g0 -O0 -Wl,--exclude-libs,ALL $^ -ldl -o $@

# Without CFLAGS: a sanitizer or a stack protector would need libc.
$(SIM_OUT)/libsim_redirect.so: $(SIM_SRC)/launcher/redirect.c
	@mkdir -p $(@D)
	$(CC) $(filter -std% -D_GNU% -W%,$(COMMON_CFLAGS)) -ffreestanding -fno-stack-protector -fPIC \
		-shared -nostdlib -Wl,-z,defs $< -o $@

$(SIM_OUT)/run: $(SIM_SRC)/launcher/run $(SIM_OUT)/libsim_libraries.so $(SIM_OUT)/libsim_redirect.so
	cp -f $< $@

$(SIM_OUT)/replay: $(call sim_objects,replay) $(SIM_COMMON) $(SIM_OUT)/libcudart.so.13 \
		$(SIM_OUT)/libcuda.so.1
	$(SIM_LINK) -Wl,-rpath,'$$ORIGIN' $^ -lz -ldl -o $@

$(SIM_SELFTESTS): $(SIM_OUT)/selftest/%: $(SIM_OBJ)/selftest/%.o $(SIM_OBJ)/selftest/harness.o \
		$(SIM_OUT)/libcudart.so.13 $(SIM_OUT)/libcuda.so.1
	@mkdir -p $(@D)
	$(SIM_LINK) -Wl,-rpath,'$$ORIGIN/..' $(filter %.o,$^) $(filter-out %.o,$^) -ldl -o $@

$(filter-out %/driver_cases,$(SIM_SELFTESTS)): $(SIM_OBJ)/selftest/collector.o \
	$(SIM_OUT)/libcupti.so.13

-include $(wildcard $(SIM_OBJ)/*/*.d)
