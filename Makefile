BUILD ?= build
CFLAGS ?= -O2 -g
CUDA_INCLUDE ?= /usr/local/cuda/include
COMMON_CFLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror -pthread -MMD -MP \
	-isystem $(CUDA_INCLUDE) $(CFLAGS)

.DEFAULT_GOAL := all
-include shim/shim.mk tests/sim/sim.mk tests/unit/unit.mk tests/e2e/e2e.mk

all: lib sim
