/* The published schema says what the field tables say. With --print, writes it instead. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <jansson.h>

#include "io/plan/json.h"

static void published_schema_is_current(void **state)
{
    (void)state;
    char *text;
    size_t size;
    fp_error err;
    FILE *out = open_memstream(&text, &size);
    assert_int_equal(fp_plan_write_schema(out, &err), FP_OK);
    fclose(out);

    json_t *current = json_loads(text, 0, NULL);
    json_t *published = json_load_file("docs/plan.schema.json", 0, NULL);
    if (!json_equal(current, published))
        fail_msg("docs/plan.schema.json is out of date: run `make schema`");
    json_decref(current);
    json_decref(published);
    free(text);
}

int main(int argc, char **argv)
{
    fp_error err;
    if (argc == 2 && strcmp(argv[1], "--print") == 0)
        return fp_plan_write_schema(stdout, &err) != FP_OK;
    const struct CMUnitTest tests[] = {cmocka_unit_test(published_schema_is_current)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
