# The manual's list of operators.

.PHONY: operators
operators: $(BUILD)/tests/test_operators_page ## write docs/operators.md from the operator table
	$< --print > docs/operators.md
