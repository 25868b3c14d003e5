/* The reader finds the ends of values a block at a time. The documents here are built with known
 * ends, so that brackets, quotes and runs of backslashes fall on every place of a block. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/json.h"

static unsigned below(unsigned *seed, unsigned limit)
{
    return (unsigned)rand_r(seed) % limit;
}

static char *put_string(unsigned *seed, char *to)
{
    static const char *const parts[] = {"\\\\", "\\\\", "\\\"", "\\n", "{", "}", "[", "]", "abc"};
    *to++ = '"';
    for (unsigned count = below(seed, 24); count > 0; count--)
        to = stpcpy(to, parts[below(seed, FP_COUNT(parts))]);
    return stpcpy(to, "\"");
}

static char *put_value(unsigned *seed, char *to, int depth)
{
    if (depth == 0 || below(seed, 4) == 0)
        return below(seed, 2) ? put_string(seed, to) : stpcpy(to, "-1.5");
    bool is_object = below(seed, 2);
    *to++ = is_object ? '{' : '[';
    for (unsigned count = below(seed, 4); count > 0; count--) {
        if (is_object)
            to = stpcpy(put_string(seed, to), ":");
        to = stpcpy(put_value(seed, to, depth - 1), count > 1 ? ", " : "");
    }
    return stpcpy(to, is_object ? "}" : "]");
}

static void items_end_where_they_were_written(void **state)
{
    (void)state;
    enum { ITEMS = 500, DEPTH = 4, MOST_ITEM_BYTES = 20000 };
    fp_arena *arena = fp_arena_new();
    char *text = FP_NEW(arena, char, (size_t)ITEMS *MOST_ITEM_BYTES), *end = text;
    const char *ends[ITEMS];
    unsigned seed = 1;
    for (int i = 0; i < ITEMS; i++) {
        *end++ = i ? ',' : '[';
        ends[i] = end = put_value(&seed, end, DEPTH);
    }
    end = stpcpy(end, "]");

    const char *tight = fp_strdup(arena, text); /* for the sanitizers */
    fp_json json;
    assert_int_equal(fp_json_parse(tight, (size_t)(end - text), &json, &(fp_error){0}), FP_OK);
    assert_ptr_equal(fp_json_at(tight).end, json.end);
    assert_int_equal(fp_json_count(json), ITEMS);
    FP_EACH_JSON (item, json)
        assert_int_equal(item.value.end - tight, ends[item.index] - text);
    fp_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(items_end_where_they_were_written)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
