# The demo, and the GPU kit in two editions: with NVIDIA's libraries, and with the simulator's.

GPU_BIN := $(BUILD)/gpu
GPU_OBJ := $(BUILD)/obj/tests/gpu
KIT := $(BUILD)/gpu-kit
SIM_KIT := $(BUILD)/gpu-kit-sim
SIM_CUBLAS := $(SIM_KIT)/cublas/libcublas.so.13
KIT_MAX_MB := 40

gpu_objects = $(1:%=$(GPU_OBJ)/programs/%.o)
PACED_OBJECTS := $(call gpu_objects,pacing.c kernels_ptx.S)
TRAIN_OBJECTS := $(call gpu_objects,train.c train_options.c model.c task.c reference.c blas.c \
	children.c lookups.c neighbour.c own_profiler.c) $(PACED_OBJECTS)
DRIVER_BACKEND := $(call gpu_objects,gpu_driver.c)
RUNTIME_BACKEND := $(call gpu_objects,gpu_runtime.c)
CHECKER_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(wildcard tests/gpu/checker/*.c))

define link_gpu_program
@mkdir -p $(@D)
$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(1) -lm -ldl -lrt -pthread
endef

$(GPU_OBJ)/%.c.o: tests/gpu/%.c
	@mkdir -p $(@D)
	$(CC) $(COMMON_CFLAGS) -Itests/gpu -c $< -o $@

$(GPU_BIN)/kernels.ptx: tests/gpu/programs/kernels.ptx
	@mkdir -p $(@D)
	$(CC) -E -P -undef -x assembler-with-cpp $< -o $@

$(GPU_OBJ)/programs/kernels_ptx.S.o: tests/gpu/programs/kernels_ptx.S $(GPU_BIN)/kernels.ptx
	@mkdir -p $(@D)
	$(CC) -Wa,-I$(GPU_BIN) -c $< -o $@

$(GPU_BIN)/train: $(TRAIN_OBJECTS) $(DRIVER_BACKEND)
	$(link_gpu_program)

$(GPU_BIN)/time-launches: $(call gpu_objects,time_launches.c) $(PACED_OBJECTS) $(DRIVER_BACKEND)
	$(link_gpu_program)

$(GPU_BIN)/time-job: $(call gpu_objects,time_job.c kernels_ptx.S) $(DRIVER_BACKEND)
	$(link_gpu_program)

$(GPU_BIN)/stopwatch: $(call gpu_objects,stopwatch.c)
	$(link_gpu_program)

$(GPU_BIN)/find-gpu: $(call gpu_objects,find_gpu.c)
	$(link_gpu_program)

$(GPU_BIN)/gpu-check: $(CHECKER_OBJECTS)
	$(call link_gpu_program,-l:libz.a)

$(GPU_BIN)/libsaboteur.so: tests/gpu/saboteur.c
	@mkdir -p $(@D)
	$(CC) $(COMMON_CFLAGS) $(LDFLAGS) -fPIC -shared -o $@ $< -ldl

# NVIDIA's libraries. CUDA 13's come from the toolkit if it has them, and CUDA 12's from wheels.

WHEELS_12 := $(DEPS)/cuda12
WHEELS_13 := $(DEPS)/cuda13
cuda13_library = $(firstword $(wildcard $(patsubst %,$(CUDA_ROOT)/%/$(1),lib64 lib \
	extras/CUPTI/lib64)) $(WHEELS_13)/nvidia/cu13/lib/$(1))
CUPTI_13 := $(call cuda13_library,libcupti.so.13)
CUDART_13 := $(call cuda13_library,libcudart_static.a)
CUPTI_12 := $(WHEELS_12)/nvidia/cuda_cupti/lib/libcupti.so.12
CUDART_12 := $(WHEELS_12)/nvidia/cuda_runtime/lib/libcudart_static.a

$(WHEELS_12)/requirements.txt $(WHEELS_13)/requirements.txt: $(DEPS)/%/requirements.txt: \
		scripts/requirements/%.txt
	@scripts/pip-install "$(DEPS)" $< $(@D)
	@touch $@
$(CUPTI_12) $(CUDART_12): $(WHEELS_12)/requirements.txt
	@touch -c $@
$(addprefix $(WHEELS_13)/nvidia/cu13/lib/,libcupti.so.13 libcudart_static.a): \
		$(WHEELS_13)/requirements.txt
	@touch -c $@

# The kits.

KIT_FILES := gpu-check libstepprof.so README.md COPYING cupti/libcupti.so.12 cupti/libcupti.so.13 \
	$(addprefix programs/,find-gpu time-launches train train-cudart12 train-cudart13 train_torch.py \
	isolated stopwatch time-job time_torch.py)
in_both_kits = $(KIT)/$(1) $(SIM_KIT)/$(1)

$(call in_both_kits,gpu-check): $(GPU_BIN)/gpu-check
$(call in_both_kits,libstepprof.so): $(LIB)
$(call in_both_kits,README.md): docs/gpu-check.md
$(call in_both_kits,COPYING): COPYING
$(call in_both_kits,programs/find-gpu): $(GPU_BIN)/find-gpu
$(call in_both_kits,programs/time-launches): $(GPU_BIN)/time-launches
$(call in_both_kits,programs/train): $(GPU_BIN)/train
$(call in_both_kits,programs/train_torch.py): tests/gpu/programs/train_torch.py
$(call in_both_kits,programs/isolated): tests/gpu/programs/isolated
$(call in_both_kits,programs/stopwatch): $(GPU_BIN)/stopwatch
$(call in_both_kits,programs/time-job): $(GPU_BIN)/time-job
$(call in_both_kits,programs/time_torch.py): tests/gpu/programs/time_torch.py
$(KIT)/cupti/libcupti.so.12: $(CUPTI_12)
$(KIT)/cupti/libcupti.so.13: $(CUPTI_13)
$(SIM_KIT)/cupti/libcupti.so.12: $(BUILD)/sim/libcupti.so.12
$(SIM_KIT)/cupti/libcupti.so.13: $(BUILD)/sim/libcupti.so.13

$(foreach file,$(filter-out programs/train-cudart%,$(KIT_FILES)),$(call in_both_kits,$(file))):
	@mkdir -p $(@D)
	@cp -fL $< $@

$(KIT)/programs/train-cudart12: $(TRAIN_OBJECTS) $(RUNTIME_BACKEND) $(CUDART_12)
	$(link_gpu_program)

$(KIT)/programs/train-cudart13: $(TRAIN_OBJECTS) $(RUNTIME_BACKEND) $(CUDART_13)
	$(link_gpu_program)

# The run path leads these to the simulator's cuBLAS.
$(SIM_KIT)/programs/train-cudart%: $(TRAIN_OBJECTS) $(RUNTIME_BACKEND) \
		$(BUILD)/sim/libcudart_static.a
	$(call link_gpu_program,-Xlinker -rpath='$$ORIGIN/../cublas')

$(SIM_CUBLAS): $(BUILD)/sim/libsim_libraries.so
	@mkdir -p $(@D)
	@cp -fL $< $@

.PHONY: demo gpu-programs gpu-kit gpu-check gpu-check-sim

demo: all $(GPU_BIN)/train $(GPU_BIN)/find-gpu $(CUPTI_13) ## profile a small training job
	@tests/gpu/demo "$(BUILD)" "$(DEPS)" "$(dir $(CUPTI_13))"

gpu-programs: sim $(KIT_FILES:%=$(SIM_KIT)/%) $(SIM_CUBLAS) $(GPU_BIN)/libsaboteur.so

gpu-kit: $(KIT_FILES:%=$(KIT)/%) ## build the folder that checks stepprof on a GPU machine
	@tests/gpu/finish-kit "$(KIT)" $(KIT_MAX_MB) "$(WHEELS_12)"

gpu-check: gpu-kit ## run the kit on this machine's GPU
	$(KIT)/gpu-check --output "$(BUILD)/gpu-check-results" $(GPU_CHECK_ARGS)

gpu-check-sim: gpu-programs ## run the kit's checks on the simulated GPU
	LD_LIBRARY_PATH="$(abspath $(BUILD))/sim" $(SIM_KIT)/gpu-check --simulated \
		--output "$(BUILD)/gpu-check-results" $(GPU_CHECK_ARGS)

-include $(wildcard $(GPU_OBJ)/*/*.d)
