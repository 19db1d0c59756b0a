test-real: export STEPPROF_DEPS = $(abspath $(DEPS))

# The tests link emulate.c themselves, with the real paths. This build is for the linter.
real-programs: $(BUILD)/obj/tests/real/aarch64/emulate.o

$(BUILD)/obj/tests/real/aarch64/emulate.o: tests/real/aarch64/emulate.c
	@mkdir -p $(@D)
	$(CC) $(COMMON_CFLAGS) -DQEMU='"qemu"' -DGLIBC='"glibc"' -c $< -o $@
