# The tests. pytest runs the C programs too (tests/unit/test_programs.py), so there is one total.

COMPARE_RULES := $(BUILD)/tests/compare_rules

$(COMPARE_RULES): $(BUILD)/obj/tests/pt2/compare_rules.o $(BUILD)/libfoldplan.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

FORCED := $(BUILD)/tests/foldplan-forced

$(FORCED): $(COMMAND_OBJECTS) $(BUILD)/obj/tests/chunk/forced.o $(BUILD)/libfoldplan.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--wrap=fp_step_chunk -o $@ $^ $(LIBS)

.PHONY: test
test: ## install what the tests need, build, and run them; TESTS= passes arguments to pytest
	@mk/packages.sh $(BUILD_PACKAGES) $(DRAWING_PACKAGES) $(TEST_PACKAGES)
	@+$(REMAKE) all $(UNIT_TESTS) $(FAILING_CUDA) $(FAULT_INJECTOR) $(EXAMPLE_MAKER) \
		$(COMPARE_RULES) $(FORCED) $(if $(FOLDPLAN_SANITIZED),,$(BUILD)/$(SHARED)) python-deps
	@FOLDPLAN=$(abspath $(BUILD))/foldplan $(PYTHON) -m pytest -q -n $(JOBS) --ignore tests/torch \
		$(TESTS)
