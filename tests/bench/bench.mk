# The cost of the hooks, measured on a driver that does nothing.

BENCH := $(BUILD)/bench

$(BUILD)/obj/tests/bench/%.c.o: tests/bench/%.c
	@mkdir -p $(@D) $(BENCH)
	$(CC) $(COMMON_CFLAGS) -fPIC -c $< -o $@

# -Bsymbolic: like NVIDIA's, this driver hands out its own functions, not a preloaded library's.
$(BENCH)/libcuda.so.1: $(BUILD)/obj/tests/bench/null_driver.c.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-Bsymbolic,-soname,$(@F) -o $@ $^

$(BENCH)/libempty.so: $(BUILD)/obj/tests/bench/empty_wrapper.c.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-Bsymbolic -o $@ $^ -ldl

$(BENCH)/launch-loop: $(BUILD)/obj/tests/bench/launch_loop.c.o $(BENCH)/libcuda.so.1
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

$(BENCH)/liblaunch_loop.so: $(BUILD)/obj/tests/bench/launch_loop.c.o $(BENCH)/libcuda.so.1
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^

.PHONY: bench bench-programs
bench-programs: $(BENCH)/launch-loop $(BENCH)/liblaunch_loop.so $(BENCH)/libempty.so

bench: lib sim bench-programs $(BUILD)/e2e/hosts/flood ## measure what the library adds to each launch
	@scripts/require python
	@python3 tests/bench/bench.py "$(BUILD)" $(BENCH_ARGS)

-include $(wildcard $(BUILD)/obj/tests/bench/*.d)
