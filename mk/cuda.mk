# The CUDA back end, built when nvcc is found (`make NVCC=` leaves it out). It links the runtime
# statically and opens cuBLAS and cuDNN only when a fold needs them.

NVCC ?= $(shell command -v nvcc || ls /usr/local/cuda/bin/nvcc 2>/dev/null)

ifneq ($(NVCC),)
CUDA_ROOT ?= $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)
CUDA_FOLDERS := $(CUDA_ROOT) $(wildcard $(CUDA_ROOT)/targets/$(shell uname -m)-linux)
# The compiler searches /usr/include itself, and must do so last.
CUDA_INCLUDES := $(addprefix -isystem ,$(CUDNN_INCLUDE) \
	$(filter-out /usr/include,$(CUDA_FOLDERS:=/include)))
has_cuda_header = $(shell $(CC) $(CPPFLAGS) $(CUDA_INCLUDES) -M -include $(1) -xc /dev/null \
	>/dev/null 2>&1 && echo yes)
HAS_CUBLAS := $(call has_cuda_header,cublas_v2.h)
HAS_CUDNN := $(call has_cuda_header,cudnn_version.h)
endif

ifneq ($(HAS_CUBLAS),)
# Turing to Blackwell, as far as this nvcc knows them. The kernels use nothing newer than the first,
# so its PTX is the source for all, and is kept for cards that are not listed.
CUDA_ARCHS ?= $(filter 75 80 90 100 120,$(subst sm_,,$(shell $(NVCC) --list-gpu-code)))
CUDA_PTX = compute_$(firstword $(CUDA_ARCHS))
CUDA_CODE = -arch=$(CUDA_PTX) $(addprefix -code=,$(CUDA_PTX) $(CUDA_ARCHS:%=sm_%))

WITH_CUDNN := exec/cuda/conv.c exec/cuda/engine.c exec/cuda/probe.c
CUDA_SOURCES := $(filter-out $(if $(HAS_CUDNN),exec/cuda/without_cudnn.c,$(WITH_CUDNN)), \
	$(wildcard exec/cuda/*.c exec/cuda/*.cu))
CUDA_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(basename $(CUDA_SOURCES)))
CUDA_BACK_END := $(BUILD)/libfoldplan-cuda.so

LINK_CUDA = $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs -Wl,--exclude-libs,ALL -o $@ $^ \
	$(CUDA_FOLDERS:%=-L%/lib64) $(CUDA_FOLDERS:%=-L%/lib) -lcudart_static -l:libstdc++.a \
	-static-libgcc -ldl -lrt -lm -pthread

all: $(CUDA_BACK_END)

$(CUDA_BACK_END): $(CUDA_OBJECTS) $(BUILD)/libfoldplan.a
	@echo "  LINK $@$(if $(HAS_CUDNN),, without cuDNN: cudnn.h was not found; see CUDNN_INCLUDE)"
	@$(LINK_CUDA)

# For the tests: a copy whose calls can be made to fail.
FAILING_CUDA := $(BUILD)/tests/libfoldplan-cuda.so
$(FAILING_CUDA): $(BUILD)/obj/tests/cuda/failing.o $(CUDA_OBJECTS) $(BUILD)/libfoldplan.a
	@mkdir -p $(@D)
	@$(LINK_CUDA) -Wl,--wrap=dlsym \
		$(shell sed -n 's/^ *X.\(cuda[A-Za-z]*\),.*/-Wl,--wrap=\1/p' tests/cuda/failing.c)

$(BUILD)/obj/exec/cuda/%.o: COMPILE += $(CUDA_INCLUDES)

$(BUILD)/obj/%.o: %.cu
	@mkdir -p $(@D)
	@echo "  NVCC $<"
	@$(NVCC) -I. -O2 -fmad=false $(CUDA_CODE) $(if $(WERROR),-Werror all-warnings) -MMD -MP \
		-Xcompiler -fPIC,-fvisibility=hidden -c -o $@ $< || \
		{ echo "To build without CUDA: make NVCC=" >&2; exit 1; }
else ifneq ($(NVCC),)
.PHONY: no-cuda
all: no-cuda
no-cuda:
	@echo "Leaving the CUDA back end out: $(NVCC) has no cublas_v2.h."
endif
