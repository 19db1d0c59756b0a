# Programs for the tests on NVIDIA's own libraries. Those that need one are linked by their test.

NVIDIA_SRC := tests/real/nvidia/programs
NVIDIA_OUT := $(BUILD)/real/nvidia
NVIDIA_PROGRAMS := $(addprefix $(NVIDIA_OUT)/,sweep library_client driver_client name_calls \
	record_sizes)

real-programs: $(NVIDIA_PROGRAMS) $(NVIDIA_OUT)/runtime_client.o $(NVIDIA_OUT)/libgrafted.so

$(NVIDIA_OUT)/%.o: $(NVIDIA_SRC)/%.c
	@mkdir -p $(@D)
	$(CC) $(COMMON_CFLAGS) -Ishim -fPIC -c $< -o $@

$(NVIDIA_PROGRAMS): %: %.o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -l:libz.a -pthread -ldl

$(NVIDIA_OUT)/sweep $(NVIDIA_OUT)/library_client: $(NVIDIA_OUT)/witness.o
$(NVIDIA_OUT)/name_calls: $(BUILD)/obj/libshim.a

$(NVIDIA_OUT)/libgrafted.so: $(NVIDIA_OUT)/grafted_cupti.o $(BUILD)/sim/libcupti.so.13
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ -Wl,--no-as-needed $^ -ldl

-include $(wildcard $(NVIDIA_OUT)/*.d)
