/* Setting a call's arguments keeps its inputs in step: tensors first, and none left over. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "ir/graph.h"

static fp_value *input(fp_graph *graph, fp_kind kind)
{
    fp_value *value = fp_value_new(graph, "");
    value->type = (fp_type){.kind = kind, .dtype = FP_I64};
    fp_graph_add_input(graph, value);
    return value;
}

static void assert_inputs(const fp_node *node, fp_value *const *want, int count)
{
    assert_int_equal(node->input_count, count);
    for (int i = 0; i < count; i++)
        assert_ptr_equal(fp_node_input(node, i), want[i]);
    assert_int_equal(fp_graph_verify(node->graph, &(fp_error){0}), FP_OK);
}

static void inputs_follow_the_arguments(void **state)
{
    (void)state;
    fp_arena *arena = fp_arena_new();
    fp_graph *graph = fp_model_new(arena, FP_PT2, "")->graph;
    fp_value *x = input(graph, FP_TENSOR), *y = input(graph, FP_TENSOR);
    fp_value *n = input(graph, FP_SCALAR);
    fp_node *node = fp_node_new(graph, NULL, "library", "call", 0, 0);

    fp_attr_set_items(node, "size", (fp_item[]){{.number = -1}, {n}}, 2);
    fp_attr_set_value(node, "bias", NULL);
    fp_attr_set_values(node, "indices", (fp_value *[]){NULL, y}, 2);
    assert_inputs(node, (fp_value *[]){NULL, y, n}, 3);
    assert_null(fp_attr_find(node, "bias"));
    assert_null(fp_attr_value(node, "indices"));

    fp_attr_set_value(node, "bias", x);
    assert_inputs(node, (fp_value *[]){x, NULL, y, n}, 4);
    assert_int_equal(node->attr_count, 3);
    assert_int_equal(fp_attr_item(node, fp_attr_find(node, "size"), 0).number, -1);
    assert_ptr_equal(fp_attr_item(node, fp_attr_find(node, "size"), 1).value, n);

    fp_attr_set_bool(node, "indices", true);
    fp_attr_set_items(node, "size", (fp_item[]){{.number = -1}, {.number = 4}}, 2);
    assert_inputs(node, &x, 1);
    assert_null(y->uses);
    assert_null(n->uses);
    assert_int_equal(fp_attr_ints(node, "size").at[1], 4);
    fp_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(inputs_follow_the_arguments)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
