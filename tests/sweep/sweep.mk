# The fault sweep. It runs a second link of the library, whose fallible calls go through injector.c.

SWEEP_OUT := $(BUILD)/sweep
SWEEP_INJECTOR := $(SWEEP_OUT)/injector.o
SWEEP_OBJECTS := $(SHIM_SOURCES:%=$(SWEEP_OUT)/%.o)
# Each call in the source has to be one return address on the stack, under the name that it is given.
SWEEP_CFLAGS = $(SHIM_CFLAGS) -O1 -g -U_FORTIFY_SOURCE -fno-inline -fno-optimize-sibling-calls \
	-fasynchronous-unwind-tables

.PHONY: sweep
test-programs: $(SWEEP_INJECTOR)

sweep: all e2e-programs $(SWEEP_OUT)/libstepprof.so $(TEST_TOOLS) ## fail each call of the library in turn (SWEEP=full)
	STEPPROF_BUILD="$(abspath $(BUILD))" SWEEP="$(SWEEP)" $(VENV)/bin/pytest -s tests/sweep $(PYTEST_ARGS)

# The ordinary build gives the warnings, and without inlining some are false.
$(SWEEP_OBJECTS): $(SWEEP_OUT)/%.o: %
	@mkdir -p $(@D)
	$(CC) $(SWEEP_CFLAGS) -w -c $< -o $@

$(SWEEP_INJECTOR): tests/sweep/injector.c
	@mkdir -p $(@D)
	$(CC) $(SWEEP_CFLAGS) -c $< -o $@

$(SWEEP_OUT)/libstepprof.so: $(SWEEP_OBJECTS) $(SWEEP_INJECTOR)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ -Wl,-soname,libstepprof.so \
		$$(nm $(SWEEP_INJECTOR) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p') \
		-Wl,-Bsymbolic,-z,defs,-z,now,-z,nodelete,--exclude-libs,ALL \
		-l:libz.a -static-libgcc -pthread -ldl

-include $(SWEEP_OBJECTS:.o=.d) $(SWEEP_INJECTOR:.o=.d)
