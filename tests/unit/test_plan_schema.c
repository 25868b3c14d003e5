/* The published schema says what the field tables say. With --print, writes it instead. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "io/file/file.h"
#include "io/plan/json.h"

static void published_schema_is_current(void **state)
{
    (void)state;
    char *current, *published;
    size_t size;
    FILE *out = open_memstream(&current, &size);
    fp_plan_write_schema(out);
    fclose(out);

    fp_error err;
    fp_arena *arena = fp_arena_new();
    assert_int_equal(fp_file_slurp(arena, "docs/plan.schema.json", FP_MIB, &published, &size, &err),
                     FP_OK);
    if (strcmp(current, published) != 0)
        fail_msg("docs/plan.schema.json is out of date: run `make schema`");
    fp_arena_free(arena);
    free(current);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--print") == 0) {
        fp_plan_write_schema(stdout);
        return fflush(stdout) != 0;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(published_schema_is_current)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
