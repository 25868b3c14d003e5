# The manual's list of operators.

.PHONY: operators
operators: $(BUILD)/tests/test_operators_page
	$< --print > docs/operators.md
