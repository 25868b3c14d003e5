/* Compacting a model, and rewinding an arena, give memory back and harm nothing that is left. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "ir/graph.h"

enum { LINKS = 2000 };

static fp_value *add(fp_graph *graph, fp_value *a, fp_value *b)
{
    fp_node *node = fp_node_new(graph, NULL, "", "Add", 2, 1);
    fp_node_set_input(node, 1, b); /* so that the uses are not in the order of the slots */
    fp_node_set_input(node, 0, a);
    fp_node_set_output(node, 0, fp_value_new(graph, "sum"));
    return node->outputs[0];
}

/* Each use as its node's id and its slot. */
static size_t list_uses(const fp_value *value, int *list)
{
    size_t count = 0;
    FP_EACH_USE (use, value)
        list[count++] = 2 * use->node->id + fp_use_place(use);
    return count;
}

static void removed_nodes_are_freed(void **state)
{
    (void)state;
    fp_arena *arena = fp_arena_new();
    fp_model *model = fp_model_new(arena, FP_ONNX, "");
    fp_graph *graph = model->graph;
    fp_value *x = fp_value_new(graph, "x"), *sum = x;
    fp_graph_add_input(graph, x);
    for (int i = 0; i < LINKS; i++) {
        for (int unread = 0; unread < 3; unread++)
            fp_node_remove(add(graph, sum, x)->producer);
        sum = add(graph, sum, x);
    }
    fp_graph *body = fp_graph_new(model, graph->last);
    fp_node_set_attr(graph->last, (fp_attr){"body", FP_ATTR_GRAPHS, 1, .graphs = &body});
    fp_graph_add_output(body, add(body, x, x));
    fp_graph_add_output(graph, sum);

    int before[LINKS + 3], after[LINKS + 3];
    assert_int_equal(list_uses(x, before), FP_COUNT(before));
    uint64_t bytes = fp_arena_bytes(arena);
    fp_model_compact(model);

    assert_true(fp_arena_bytes(arena) < bytes / 2);
    assert_int_equal(fp_graph_verify(graph, &(fp_error){0}), FP_OK);
    assert_int_equal(fp_graph_count_nodes(graph), LINKS + 1);
    assert_int_equal(list_uses(graph->inputs.items[0], after), FP_COUNT(after));
    assert_memory_equal(before, after, sizeof before);
    fp_arena_free(arena);
}

#ifdef FP_CHECKED /* each allocation is a block of its own */
enum { MOST_REUSED_BYTES = 0 };
#else
enum { MOST_REUSED_BYTES = 500 };
#endif

/* However much there is to take back, what came before stays, and what comes after is zeroed. */
static void rewinding_keeps_the_past(void **state)
{
    (void)state;
    static const char zeroes[40000];
    for (size_t size = 1; size <= sizeof zeroes; size *= 3) {
        fp_arena *arena = fp_arena_new();
        const char *earlier = fp_strdup(arena, "earlier");
        fp_arena_mark mark = fp_arena_now(arena);
        const void *first = memset(fp_alloc(arena, size, 1), 1, size);
        fp_arena_rewind(arena, mark);
        const void *again = fp_alloc(arena, size, 1);
        assert_true(again == first || size > MOST_REUSED_BYTES);
        assert_memory_equal(again, zeroes, size);
        assert_string_equal(earlier, "earlier");
        fp_arena_free(arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(removed_nodes_are_freed),
                                       cmocka_unit_test(rewinding_keeps_the_past)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
