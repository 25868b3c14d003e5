# The plan's JSON Schema, and the files that the HTML report embeds.

.PHONY: schema
schema: $(BUILD)/tests/test_plan_schema
	$< --print > docs/plan.schema.json
