# The CUDA back end, built when nvcc is found (`make NVCC=` leaves it out). It links the runtime
# statically and opens cuBLAS and cuDNN only when a fold needs them.

NVCC ?= $(shell command -v nvcc || ls /usr/local/cuda/bin/nvcc 2>/dev/null)

ifneq ($(NVCC),)
CUDA_ROOT ?= $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)
CUDA_INCLUDES := -isystem $(CUDA_ROOT)/include
# Turing to Blackwell, as far as this nvcc knows them; later cards compile the last one's PTX.
CUDA_ARCHS ?= $(filter 75 80 90 100 120,$(subst sm_,,$(shell $(NVCC) --list-gpu-code)))
CUDA_PTX = $(lastword $(CUDA_ARCHS))
CUDA_CODE = $(foreach a,$(CUDA_ARCHS),-gencode arch=compute_$(a),code=sm_$(a)) \
	-gencode arch=compute_$(CUDA_PTX),code=compute_$(CUDA_PTX)
CUDA_SOURCES := $(wildcard exec/cuda/*.c exec/cuda/*.cu)
CUDA_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(basename $(CUDA_SOURCES)))

all: $(BUILD)/libfoldplan-cuda.so

$(BUILD)/libfoldplan-cuda.so: $(CUDA_OBJECTS) $(BUILD)/libfoldplan.a
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs -Wl,--exclude-libs,ALL -o $@ $^ \
		-L$(CUDA_ROOT)/lib64 -L$(CUDA_ROOT)/lib -lcudart_static -lstdc++ -ldl -lrt -lm -pthread

$(BUILD)/obj/exec/cuda/%.o: COMPILE += $(CUDA_INCLUDES)

$(BUILD)/obj/%.o: %.cu
	@mkdir -p $(@D)
	@echo "  NVCC $<"
	@$(NVCC) -I. -O2 -fmad=false $(CUDA_CODE) $(if $(CI),-Werror all-warnings) -MMD -MP \
		-Xcompiler -fPIC,-fvisibility=hidden -c -o $@ $<
endif
