# Each test_*.c is one Check program.

UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_PROGRAMS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
UNIT_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(UNIT_SOURCES) tests/unit/main.c)

.PHONY: unit-programs unit-test require-check
unit-programs: $(UNIT_PROGRAMS)

unit-test: $(UNIT_PROGRAMS) ## run the unit tests
	@status=0; for program in $^; do $$program || status=1; done; exit $$status

require-check:
	@scripts/require check

$(UNIT_OBJECTS): $(BUILD)/obj/%.o: % | require-check
	@mkdir -p $(@D)
	$(CC) $(COMMON_CFLAGS) -Ishim $$(pkg-config --cflags check) -c $< -o $@

$(UNIT_PROGRAMS): $(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.c.o \
		$(BUILD)/obj/tests/unit/main.c.o $(BUILD)/obj/libshim.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $$(pkg-config --libs check) $(YAJL_LIBS) -lz -lm -ldl -pthread

-include $(UNIT_OBJECTS:.o=.d)
