# The plan's JSON Schema, and the files that the HTML report embeds.

.PHONY: schema
schema: $(BUILD)/tests/test_plan_schema ## write docs/plan.schema.json from the tables in io/plan/
	$< --print > docs/plan.schema.json

# The assembler reads these, which neither the compiler's dependency list nor ccache notices.
$(BUILD)/obj/viz/html/assets.o: viz/html/report.css $(wildcard viz/html/*.js)
$(BUILD)/obj/viz/html/assets.o: export CCACHE_DISABLE = 1
