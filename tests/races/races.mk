# The stress test, and the suites under sanitizers.

RACES_OUT := $(BUILD)/races
STRESS := $(RACES_OUT)/stress
# Most tests spend their time waiting.
RACES_JOBS ?= $$((2 * $$(nproc)))
RACES_PYTEST = STEPPROF_BUILD="$(abspath $(BUILD))" $(VENV)/bin/pytest --quiet -r fE -n $(RACES_JOBS)

.PHONY: stress
e2e-programs: $(STRESS) $(RACES_OUT)/interleavings $(RACES_OUT)/liboutlive_python.so

$(STRESS) $(RACES_OUT)/interleavings: $(RACES_OUT)/%: tests/races/%.c $(HOSTS_DRIVER) $(E2E_RUNTIME)
	@mkdir -p $(@D)
	$(HOSTS_LINK) -I$(HOSTS_SRC) -rdynamic -lutil

$(RACES_OUT)/lib%.so: tests/races/%.c $(HOSTS_DRIVER)
	@mkdir -p $(@D)
	$(HOSTS_LINK_LIBRARY) -I$(HOSTS_SRC)

stress: lib sim $(STRESS) $(TEST_TOOLS) ## run the stress test (SEEDS=1:1001, end excluded)
	$(if $(SEEDS),STRESS_SEEDS=$(SEEDS)) $(RACES_PYTEST) tests/e2e/test_stress.py $(PYTEST_ARGS)

-include $(wildcard $(RACES_OUT)/*.d)

# Each sanitizer has a build folder of its own, and a make of its own with SANITIZER set.

SANITIZERS := asan tsan
SANITIZE_asan := -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE_tsan := -fsanitize=thread
# GCC 12's runtimes may not start where the kernel randomises addresses by more than 28 bits.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

# Instrumented code draws false warnings, so they are not errors here.
define make_sanitized
+@$(FIXED_ADDRESSES) $(MAKE) --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) SANITIZER=$* \
	WERROR=0 BUILD="$(BUILD)/$*" DEPS="$(DEPS)" \
	CFLAGS="-O1 -g1 -fno-omit-frame-pointer $(SANITIZE_$*)" $(1)
endef

PLANTED := $(RACES_OUT)/planted/libstepprof.so
test-programs: $(PLANTED)

$(PLANTED): tests/races/planted_bugs.c $(SHIM_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(SHIM_CFLAGS) $(LDFLAGS) -shared -o $@ $(filter-out %.h,$^) \
		-Wl,-Bsymbolic,-z,now,--exclude-libs,ALL,--wrap=sp_inbox_add,--wrap=sp_inbox_take -l:libz.a -ldl

.PHONY: $(SANITIZERS:%=test-%) $(SANITIZERS:%=stress-%) sanitized-test

test-asan: ## run the unit and end-to-end tests under AddressSanitizer and UBSan
test-tsan: ## run them under ThreadSanitizer
$(SANITIZERS:%=test-%): test-%: $(TEST_TOOLS)
	$(call make_sanitized,sanitized-test)

$(SANITIZERS:%=stress-%): stress-%: $(TEST_TOOLS)
	$(call make_sanitized,stress)

ifdef SANITIZER
RUNTIME := $(shell objdump -p "$$($(CC) -print-file-name=lib$(SANITIZER).so)" | \
	awk '/SONAME/ { print $$2 }')
RACES_PYTEST := STEPPROF_SLOWDOWN=4 $(RACES_PYTEST) -o pythonpath="tests tests/real" \
	-p races.sanitizers --sanitizer $(SANITIZER) --sanitizer-runtime $(RUNTIME)

# A runtime calls dlopen for its program, and so finds the program's DT_RPATH but no DT_RUNPATH.
override LDFLAGS += -Wl,--disable-new-dtags
# A runtime has to come before libc, even in a host that was built without it, such as Python. The
# loader puts a library's auxiliary just ahead of it, so no test has to change its LD_PRELOAD.
$(BUILD)/%.so: private override LDFLAGS += -Wl,--auxiliary,$(RUNTIME)

# The command frees nothing before it exits, and nor do hosts such as Python and the shell.
export ASAN_OPTIONS := detect_leaks=0

# ThreadSanitizer can find nothing in a unit test that starts no thread, and takes minutes over it.
SANITIZED_UNITS_asan := $(UNIT_SOURCES)
SANITIZED_UNITS_tsan := $(shell grep -lE 'pthread_create|sp_thread_start' $(UNIT_SOURCES))

sanitized-test: all sim-selftest e2e-programs $(BUILD)/launcher $(PLANTED)
	CK_TIMEOUT_MULTIPLIER=10 $(MAKE) unit-test UNIT_SOURCES="$(SANITIZED_UNITS_$(SANITIZER))"
	$(RACES_PYTEST) tests/e2e tests/races $(PYTEST_ARGS)
endif
