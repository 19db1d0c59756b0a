# Each file in targets/ is one libFuzzer program, built by clang with ASan and UBSan.

FUZZ_RUNS ?= 20000
FUZZ_SEED ?= 1
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
# A target whose runs are dear gets a fraction of FUZZ_RUNS.
FUZZ_COST_plan := 4
FUZZ_COST_recover := 4
FUZZ_COST_report := 4

FUZZ_OUT := $(BUILD)/fuzz
FUZZ_SOURCES := $(wildcard tests/fuzz/*/*.c)
FUZZ_SUBJECTS := $(filter-out shim/hooks/% shim/cli/main.c, \
	$(SHIM_SOURCES) $(READER_SOURCES) $(CLI_SOURCES))
fuzz_objects = $(1:%=$(FUZZ_OUT)/obj/%.o)

# no-pie: under the wider address randomisation of recent kernels, older ASans fail to start.
FUZZ_CC = clang -O1 -g -fno-pie -fsanitize=address,undefined -fno-sanitize-recover=all $(FUZZ_FLAGS)
FUZZ_CPPFLAGS = $(filter-out $(CFLAGS),$(COMMON_CFLAGS)) -Ishim -Itests/fuzz

.PHONY: fuzz require-libfuzzer
fuzz: $(FUZZ_TARGETS:%=fuzz-%) ## fuzz the parsers (FUZZ_RUNS=1000000 FUZZ_SEED=2 FUZZ_TARGETS=glob)

$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: $(FUZZ_OUT)/%
	@tests/fuzz/run $< $$(($(FUZZ_RUNS) / $(or $(FUZZ_COST_$*),1))) $(FUZZ_SEED)

require-libfuzzer:
	@scripts/require libfuzzer

# Only the product guides the search.
$(FUZZ_OUT)/obj/shim/%.o: FUZZ_COVERAGE = -fsanitize=fuzzer-no-link
$(FUZZ_OUT)/obj/tests/fuzz/targets/%.o: FUZZ_COVERAGE = \
	$(if $(shell grep '^.include ".*\.c"' $<),-fsanitize=fuzzer-no-link)

$(FUZZ_OUT)/obj/%.o: % | require-libfuzzer
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_COVERAGE) $(FUZZ_CPPFLAGS) -c $< -o $@

$(call fuzz_objects,shim/cli/library.c): FUZZ_CPPFLAGS += -DSP_LIBDIR_FROM_BINDIR='"."'
$(call fuzz_objects,$(PAGE)/page.c): FUZZ_CPPFLAGS += $(PAGE_CPPFLAGS)
$(call fuzz_objects,$(PAGE)/page.c): $(PAGE_BUNDLE)

$(FUZZ_OUT)/libsubjects.a: $(call fuzz_objects,$(FUZZ_SUBJECTS))
	rm -f $@ && $(AR) rcs $@ $^

# A function named __wrap_NAME stands in for NAME.
$(FUZZ_TARGETS:%=$(FUZZ_OUT)/%): $(FUZZ_OUT)/%: $(FUZZ_OUT)/obj/tests/fuzz/targets/%.c.o \
		$(call fuzz_objects,$(wildcard tests/fuzz/support/*.c)) $(FUZZ_OUT)/libsubjects.a
	$(FUZZ_CC) -fsanitize=fuzzer -no-pie -o $@ $^ $(YAJL_LIBS) -l:libz.a -pthread -ldl \
		$$(nm $(filter %.o,$^) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

# The ordinary compiler, and so the linter, sees these sources too.
test-programs: $(FUZZ_SOURCES:%=$(BUILD)/obj/%.o)

$(FUZZ_SOURCES:%=$(BUILD)/obj/%.o): $(BUILD)/obj/%.o: %
	@mkdir -p $(@D)
	$(CC) $(COMMON_CFLAGS) -Ishim -Itests/fuzz -c $< -o $@

-include $(FUZZ_SOURCES:%=$(BUILD)/obj/%.d) \
	$(patsubst %,$(FUZZ_OUT)/obj/%.d,$(FUZZ_SOURCES) $(FUZZ_SUBJECTS))
