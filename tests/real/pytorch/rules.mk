# One test runs the GPU kit's PyTorch row on the simulator.

real-programs: gpu-programs

real-programs: $(BUILD)/real/pytorch/list_schedule

$(BUILD)/real/pytorch/list_schedule: tests/real/pytorch/programs/list_schedule.c $(BUILD)/obj/libshim.a
	@mkdir -p $(@D)
	$(CC) $(COMMON_CFLAGS) -Ishim $(LDFLAGS) $< $(BUILD)/obj/libshim.a -ldl -o $@
