/* docs/operators.md says what the operator table says. With --print, writes it instead. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "ops/op.h"

enum { OLDEST_OPSET = 7, PAGE_WIDTH = 100 };

typedef enum { FOLDED, QUANTIZING, RANDOM, NOT_EVALUATED } treatment;

static const char *const headings[] = {
    [FOLDED] = "Folded",
    [QUANTIZING] = "Folded under `--fold-quantized`",
    [RANDOM] = "Never folded while they draw random numbers",
    [NOT_EVALUATED] = "Planned, but not evaluated",
};

typedef struct {
    const char *domain;
    treatment treatment;
    const char *name;
    int since;
} entry;

typedef FP_LIST(entry) entries;

static treatment treatment_of(const fp_op *op)
{
    if (op->flags & FP_RANDOM)
        return RANDOM;
    if (!op->lower || op->flags & (FP_EFFECT | FP_MUTATES))
        return NOT_EVALUATED;
    return op->flags & FP_QUANTIZES ? QUANTIZING : FOLDED;
}

static int compare_groups(const entry *a, const entry *b)
{
    int order = strcmp(a->domain, b->domain);
    return order ? order : (int)a->treatment - (int)b->treatment;
}

static int compare_entries(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    int order = compare_groups(a, b);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : a->since - b->since;
}

static entries list_rows(fp_arena *arena)
{
    entries all = {0};
    const fp_family *family;
    for (size_t i = 0; (family = fp_op_family(i)); i++)
        for (const fp_op *op = family->ops; op < family->ops + family->count; op++)
            FP_PUSH(arena, all, (entry){family->domain, treatment_of(op), op->name, op->since});
    if (all.items)
        qsort(all.items, all.count, sizeof *all.items, compare_entries);
    return all;
}

static const char introduction[] =
    "# Operators\n\n"
    "<!-- Made from the operator table by `make operators`. -->\n\n"
    "foldplan knows ONNX's own domain from opset %d to %d. A number after a name is the opset\n"
    "that introduced it, where that is later. An operator that is not listed stays in the graph,\n"
    "and is planned with the shapes that the file records. A listed one stays if it cannot be\n"
    "evaluated for its operands; the plan gives the reason. `If` and the sequence operators are\n"
    "removed by [rewrites](rewrites.md) rather than evaluated. [Shapes and values](evaluation.md)\n"
    "has the limits, and the results of ONNX's tests.\n";

static void print_page(FILE *out)
{
    fp_arena *arena = fp_arena_new();
    entries all = list_rows(arena);
    fprintf(out, introduction, OLDEST_OPSET, FP_NEWEST_OPSET);
    int column = 0;
    FP_EACH (e, all) {
        bool starts_group = e == all.items || compare_groups(e - 1, e) != 0;
        if (!starts_group && strcmp(e[-1].name, e->name) == 0)
            continue;
        const char *text = !*e->domain && e->since > OLDEST_OPSET
                               ? fp_format(arena, "`%s` (%d)", e->name, e->since)
                               : fp_format(arena, "`%s`", e->name);
        if (starts_group) {
            fputs(column ? "\n" : "", out);
            if (e == all.items || strcmp(e[-1].domain, e->domain) != 0)
                fprintf(out, "\n## %s\n", *e->domain ? e->domain : "ONNX");
            fprintf(out, "\n### %s\n\n", headings[e->treatment]);
            column = fprintf(out, "%s", text);
        } else if (column + (int)strlen(text) + 3 > PAGE_WIDTH) {
            column = fprintf(out, ",\n%s", text) - 2;
        } else {
            column += fprintf(out, ", %s", text);
        }
    }
    fputs("\n", out);
    fp_arena_free(arena);
}

static void published_page_is_current(void **state)
{
    (void)state;
    char *current, *published = NULL;
    size_t size, room = 0;
    FILE *out = open_memstream(&current, &size), *in = fopen("docs/operators.md", "r");
    assert_true(out && in);
    print_page(out);
    fclose(out);
    bool is_current = getdelim(&published, &room, '\0', in) > 0 && strcmp(current, published) == 0;
    fclose(in);
    free(current);
    free(published);
    if (!is_current)
        fail_msg("docs/operators.md is out of date: run `make operators`");
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--print") == 0) {
        print_page(stdout);
        return 0;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(published_page_is_current)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
