/* Gives the outputs of hinted nodes their declared types. */
#include "planner/run/hints.h"

#include <string.h>

#include "ops/infer.h"
#include "planner/run/formula.h"

/* Enough for shape arithmetic, which is all that inference needs to compute here. */
#define CONSTANT_BYTES (4 * FP_MIB)

/* Is `name` the node's type, with or without its overload ("rasterize.default")? */
static bool is_type(const char *name, const fp_node *node)
{
    size_t length = strlen(name);
    return strncmp(name, node->type, length) == 0 &&
           (node->type[length] == '\0' || node->type[length] == '.');
}

static bool matches(const fp_hint *hint, const fp_node *node)
{
    size_t length = strlen(node->domain);
    const char *rest = strncmp(hint->op, node->domain, length) == 0 ? hint->op + length : "";
    return is_type(hint->op, node) || (strncmp(rest, "::", 2) == 0 && is_type(rest + 2, node)) ||
           (*rest == '.' && is_type(rest + 1, node));
}

const fp_hint *fp_hints_find(const fp_hints *hints, const fp_node *node)
{
    const fp_hint *fullest = NULL;
    if (hints)
        FP_EACH (hint, hints->operators)
            if (matches(hint, node) && (!fullest || strlen(hint->op) > strlen(fullest->op)))
                fullest = hint;
    return fullest;
}

static fp_status declare(const fp_node *node, const fp_hint_output *hint, fp_value *output,
                         fp_error *err)
{
    fp_arena *arena = node->graph->model->arena;
    fp_dim dims[FP_MAX_RANK];
    for (size_t axis = 0; axis < hint->shape.count; axis++)
        FP_TRY(fp_formula_dim(hint->shape.items[axis], node, &dims[axis], err));
    fp_dtype dtype = hint->dtype ? hint->dtype : output->type.dtype;
    if (!dtype && fp_node_input(node, 0))
        dtype = fp_node_input(node, 0)->type.dtype;
    fp_type type = fp_type_tensor(arena, dtype, (int)hint->shape.count, dims);
    output->declared = FP_COPY(arena, &type, 1);
    output->layout = NULL;
    return FP_OK;
}

static fp_status declare_outputs(fp_node *node, const fp_hint *hint, fp_error *err)
{
    if (hint->outputs.count > (size_t)node->output_count)
        return fp_fail(err, FP_INVALID, "%zu outputs are declared, but it has %d",
                       hint->outputs.count, node->output_count);
    for (size_t i = 0; i < hint->outputs.count; i++)
        if (node->outputs[i])
            FP_TRY(declare(node, &hint->outputs.items[i], node->outputs[i], err));
    node->is_stale = true;
    return FP_OK;
}

/* Goes in running order, because a formula needs the types that earlier hints lead to. */
static fp_status apply(fp_inference *inference, const fp_hints *hints, fp_graph *graph,
                       fp_error *err)
{
    FP_EACH_NODE (node, graph) {
        const fp_hint *hint = fp_hints_find(hints, node);
        if (hint && declare_outputs(node, hint, err) != FP_OK)
            return fp_wrap(err, "%s: node '%.200s'", hints->path, fp_node_label(node));
        FP_TRY(fp_infer_node(inference, node, err));
        for (int i = 0; fp_node_subgraph(node, i); i++) {
            FP_TRY(apply(inference, hints, fp_node_subgraph(node, i), err));
            FP_TRY(fp_infer_node(inference, node, err));
        }
    }
    return FP_OK;
}

fp_status fp_hints_apply(fp_arena *arena, const fp_hints *hints, const fp_model *model,
                         const fp_model **hinted, fp_error *err)
{
    fp_model *clone = fp_model_clone(arena, model);
    fp_inference *inference = fp_inference_new(clone, false, CONSTANT_BYTES);
    FP_TRY(fp_infer(inference, clone->graph, err));
    *hinted = clone;
    return apply(inference, hints, clone->graph, err);
}
