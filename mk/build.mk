# The library and the command. Every .c file in a library folder is compiled.

LIBRARY_FOLDERS := base ir recipe ops passes planner exec io viz driver api
PACKAGES := libprotobuf-c zlib

# BLIS without threads of its own: our lanes each call it. Any thread-safe CBLAS will do.
BLIS := $(firstword $(wildcard /usr/lib/*/blis-serial))
BLAS_CFLAGS ?= $(addprefix -isystem ,$(wildcard /usr/include/*/blis-serial)) \
	$(if $(BLIS),-DFP_BLIS_HAS_EVERY_KERNEL)
BLAS_LIBS ?= $(if $(BLIS),-L$(BLIS) -Xlinker -rpath=$(BLIS)) -lblis

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	-Wno-missing-field-initializers -Wno-format-nonliteral $(if $(WERROR),-Werror)
PREPROCESS := -std=c11 -D_GNU_SOURCE -I. -isystem $(BUILD)/gen $(BLAS_CFLAGS) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null)) $(CPPFLAGS)
# No contraction into FMA: results round once per operator, on every processor.
COMPILE = $(CC) $(PREPROCESS) $(WARNINGS) -ffp-contract=off -fno-math-errno -fPIC \
	-fvisibility=hidden -pthread -MMD -MP $(CFLAGS)
LIBS := $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) $(BLAS_LIBS) -lm -ldl -pthread
LINK = mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

find = $(sort $(shell find $(1) -name '$(2)' 2>/dev/null))

PROTOS := $(call find,io,*.proto)
GENERATED := $(PROTOS:%.proto=$(BUILD)/gen/%.pb-c.c)
LIBRARY_SOURCES := $(filter-out exec/cuda/%,$(call find,$(LIBRARY_FOLDERS),*.c))
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/obj/%.o) $(GENERATED:.c=.o)
COMMAND_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(call find,cli,*.c))

.PHONY: all clean
all: $(BUILD)/foldplan

$(BUILD)/foldplan: $(COMMAND_OBJECTS) $(BUILD)/libfoldplan.a
	@echo "  LINK $@"
	@$(LINK)

$(BUILD)/libfoldplan.a: $(LIBRARY_OBJECTS)
	@$(RM) $@
	@$(AR) rcs $@ $^

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(COMPILE) -c -o $@ $<

# The kernels are the only code that gains from the vectoriser.
$(BUILD)/obj/recipe/cpu/%.o $(BUILD)/obj/recipe/calls/%.o: COMPILE += -O3 -fno-trapping-math
# The evaluator copies many boxes, which are just long enough for gcc to use slow string instructions.
CALL_MEMCPY := $(shell f=-mstringop-strategy=libcall; $(CC) $$f -E - </dev/null >/dev/null 2>&1 && echo $$f)
$(BUILD)/obj/recipe/%.o: COMPILE += $(CALL_MEMCPY)

# The assembler embeds these in the HTML report, which neither the compiler's dependency list nor
# ccache notices.
$(BUILD)/obj/viz/html/assets.o: viz/html/report.css $(wildcard viz/html/*.js)
$(BUILD)/obj/viz/html/assets.o: export CCACHE_DISABLE = 1

$(BUILD)/gen/%.pb-c.c: %.proto
	@mkdir -p $(@D)
	protoc-c --c_out=$(BUILD)/gen $<

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c
	@$(COMPILE) -w -c -o $@ $<

clean:
	$(RM) -r $(BUILD)

-include $(call find,$(BUILD)/obj,*.d)
