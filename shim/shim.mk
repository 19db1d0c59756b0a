# The library and the command. What lies below hooks/ and cli/ is also archived, for the command and
# the unit tests. The readers need yajl, so they stay out of the library, as does what compares
# ranks and runs.

CLI_SOURCES := $(wildcard shim/cli/*.c shim/cli/*/*.c)
READER_SOURCES := $(wildcard shim/trace/read/*.c shim/analysis/compare/*.c)
READER_OBJECTS := $(READER_SOURCES:%=$(BUILD)/obj/%.o)
SHIM_SOURCES := $(filter-out $(CLI_SOURCES) $(READER_SOURCES), \
	$(wildcard shim/*/*.c shim/*/*/*.c shim/*/*.S))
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
$(LIB): $(SHIM_OBJECTS) shim/exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $(SHIM_OBJECTS) -Wl,-soname,libstepprof.so \
		-Wl,--version-script=shim/exports.map,--no-undefined-version \
		-Wl,-Bsymbolic,-z,defs,-z,now,-z,nodelete,-z,noexecstack,--exclude-libs,ALL \
		-l:libz.a -pthread -ldl

$(BUILD)/obj/libshim.a: $(filter-out $(BUILD)/obj/shim/hooks/%,$(SHIM_OBJECTS)) $(READER_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

BINDIR ?= $(PREFIX)/bin
CLI := $(BUILD)/stepprof
CLI_OBJECTS := $(CLI_SOURCES:%=$(BUILD)/obj/%.o)
CLI_LAYOUT := $(BUILD)/obj/cli_layout.h
# The command prints these itself. A cross build names an emulator in CLI_RUNNER.
CLI_MANUAL := $(BUILD)/share/man/man1/stepprof.1
CLI_COMPLETIONS := $(BUILD)/share/bash-completion/completions/stepprof \
	$(BUILD)/share/zsh/site-functions/_stepprof $(BUILD)/share/fish/vendor_completions.d/stepprof.fish

.PHONY: cli
all: cli
cli: $(LIB) $(CLI) $(CLI_MANUAL) $(CLI_COMPLETIONS) ## build the stepprof command, its manual and completions

$(CLI): $(CLI_OBJECTS) $(BUILD)/obj/libshim.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(YAJL_LIBS) -l:libz.a -pthread -ldl

# Rewritten only when it changes, so that `make install LIBDIR=...` rebuilds the command only then.
$(CLI_LAYOUT): export LAYOUT_BINDIR = $(BINDIR)
$(CLI_LAYOUT): export LAYOUT_LIBDIR = $(LIBDIR)
$(CLI_LAYOUT): FORCE
	@mkdir -p $(@D)
	@text=$$(realpath -ms --relative-to="$$LAYOUT_BINDIR" "$$LAYOUT_LIBDIR" | \
		sed 's/[\\"]/\\&/g; s/.*/#define SP_LIBDIR_FROM_BINDIR "&"/'); \
	[ "$$text" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$text" >$@

$(BUILD)/obj/shim/cli/library.c.o: $(CLI_LAYOUT)
$(BUILD)/obj/shim/cli/library.c.o: SHIM_CFLAGS += -include $(CLI_LAYOUT)

# The HTML report's markup, styles and scripts, joined into the one file that page.c embeds.
PAGE := shim/cli/page
PAGE_BUNDLE := $(BUILD)/obj/page.html
PAGE_CPPFLAGS := -DSP_PAGE_BUNDLE='"$(PAGE_BUNDLE)"'

# The folder's own date tells of a file that was removed.
$(PAGE_BUNDLE): scripts/bundle-page $(PAGE) $(wildcard $(PAGE)/*.html $(PAGE)/*.css $(PAGE)/*.js)
	@mkdir -p $(@D)
	scripts/bundle-page $(PAGE) >$@

$(BUILD)/obj/$(PAGE)/page.c.o: $(PAGE_BUNDLE)
$(BUILD)/obj/$(PAGE)/page.c.o: SHIM_CFLAGS += $(PAGE_CPPFLAGS)

$(CLI_MANUAL): $(CLI)
	@mkdir -p $(@D)
	$(CLI_RUNNER) $< manual >$@

$(CLI_COMPLETIONS): $(BUILD)/share/%: $(CLI)
	@mkdir -p $(@D)
	$(CLI_RUNNER) $< completion $(firstword $(subst -, ,$(subst /, ,$*))) >$@

-include $(SHIM_OBJECTS:.o=.d) $(READER_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d)
