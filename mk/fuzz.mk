# Fuzzing under AddressSanitizer and UBSan. Inputs and findings stay in $(FUZZ).

FUZZ := $(BUILD)/fuzz
FUZZ_KINDS ?= model plan buffers
FUZZ_SECONDS ?= 600
FUZZ_CFLAGS := -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all

.PHONY: fuzz
fuzz: all python-deps ## fuzz each of FUZZ_KINDS for FUZZ_SECONDS; needs clang
	@$(REMAKE) -s BUILD=$(FUZZ) CC=clang CFLAGS='$(FUZZ_CFLAGS)' $(FUZZ)/fuzzer
	@PYTHONPATH=tests FOLDPLAN=$(BUILD)/foldplan $(PYTHON) tests/fuzz/seeds.py $(FUZZ)/inputs
	@for kind in $(FUZZ_KINDS); do \
		FUZZ_KIND=$$kind FUZZ_OUTPUT=$(FUZZ)/output $(FUZZ)/fuzzer $(FUZZ)/inputs/$$kind \
			-max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$(FUZZ)/$$kind- || exit; done

$(BUILD)/fuzzer: $(BUILD)/obj/tests/fuzz/fuzz.o $(BUILD)/libfoldplan.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBS)
