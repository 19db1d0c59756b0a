# The cost of the hooks, measured on a driver that does nothing.

BENCH := $(BUILD)/bench

$(BUILD)/obj/tests/bench/%.c.o: tests/bench/%.c
	@mkdir -p $(@D) $(BENCH)
	$(CC) $(COMMON_CFLAGS) -fPIC -c $< -o $@

# -Bsymbolic: like NVIDIA's, this driver hands out its own functions, not a preloaded library's.
$(BENCH)/libcuda.so.1: $(BUILD)/obj/tests/bench/null_driver.c.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-Bsymbolic,-soname,$(@F) -o $@ $^

$(BENCH)/launch-loop: $(BUILD)/obj/tests/bench/launch_loop.c.o $(BENCH)/libcuda.so.1
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -pthread

$(BENCH)/liblaunch_loop.so: $(BUILD)/obj/tests/bench/launch_loop.c.o $(BENCH)/libcuda.so.1
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ -pthread

$(BENCH)/annotated-job: $(BUILD)/obj/tests/bench/annotated_job.c.o $(BUILD)/sim/libcuda.so.1
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Xlinker -rpath='$$ORIGIN/../sim' -ldl -pthread

$(BENCH)/libcounting.so: $(BUILD)/obj/tests/bench/counting.c.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ -ldl

# Peers are installed by the tests' own Python, which a quick run does without.
BENCH_IS_QUICK = $(filter --quick,$(BENCH_ARGS))
BENCH_PYTHON = $(if $(BENCH_IS_QUICK),python3,$(VENV)/bin/python)
bench: $(if $(BENCH_IS_QUICK),,$(TEST_TOOLS))

.PHONY: bench bench-programs
bench-programs: $(BENCH)/launch-loop $(BENCH)/liblaunch_loop.so $(BENCH)/annotated-job \
	$(BENCH)/libcounting.so

bench: cli sim bench-programs $(BUILD)/e2e/hosts/flood ## measure stepprof against its targets and its peers
	@scripts/require python valgrind $(if $(BENCH_IS_QUICK),,ip)
	@$(BENCH_PYTHON) tests/bench/bench.py "$(BUILD)" $(BENCH_ARGS)

-include $(wildcard $(BUILD)/obj/tests/bench/*.d)
