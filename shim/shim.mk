# The library. Everything but hooks/ is also archived, for the unit tests.

SHIM_SOURCES := $(wildcard shim/*/*.c shim/*/*/*.c shim/*/*.S)
SHIM_OBJECTS := $(SHIM_SOURCES:%=$(BUILD)/obj/%.o)
SHIM_CFLAGS = $(COMMON_CFLAGS) -Ishim -fPIC -fvisibility=hidden -fno-plt
LIB := $(BUILD)/libstepprof.so

.PHONY: lib
lib: $(LIB)

$(BUILD)/obj/shim/%.o: shim/%
	@mkdir -p $(@D)
	$(CC) $(SHIM_CFLAGS) -c $< -o $@

# -Bsymbolic: a hook's address must be our own, even if an earlier preload exports that name.
# nodelete: the host keeps pointers to the hooks, and our threads outlive any dlclose.
$(LIB): $(SHIM_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ -Wl,-soname,libstepprof.so \
		-Wl,-Bsymbolic,-z,defs,-z,now,-z,nodelete,-z,noexecstack,--exclude-libs,ALL \
		-l:libz.a -pthread -ldl

$(BUILD)/obj/libshim.a: $(filter-out $(BUILD)/obj/shim/hooks/%,$(SHIM_OBJECTS))
	rm -f $@ && $(AR) rcs $@ $^

-include $(SHIM_OBJECTS:.o=.d)
