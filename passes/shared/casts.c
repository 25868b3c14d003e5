/* Fewer and better placed casts. */
#include "passes/list.h"
#include "recipe/expr.h"

/* The types that every version of Cast and Transpose takes, and no attribute of Cast affects. */
static bool is_plain(fp_dtype dtype)
{
    return dtype != FP_NO_DTYPE && dtype != FP_STRING && dtype <= FP_U64;
}

/* Does `to` hold every value of `from`? */
static bool is_lossless(fp_dtype from, fp_dtype to)
{
    if (!(is_plain(from) || from == FP_BF16) || !is_plain(to) || to == FP_BOOL)
        return false;
    if (from == FP_BOOL)
        return true;
    if (fp_dtype_bits(to) <= fp_dtype_bits(from))
        return false;
    return fp_dtype_is_float(from) ? fp_dtype_is_float(to)
                                   : fp_dtype_is_signed(to) || !fp_dtype_is_signed(from);
}

/* CastLike reads its second input only for the type, and so keeps it alive for nothing. */
static bool name_the_type(fp_pass *p, fp_node *node)
{
    fp_dtype to = fp_input_type(node, 1)->dtype;
    if (to == FP_NO_DTYPE)
        return false;
    fp_node *cast = fp_replace_node(p, node, "Cast", FP_INPUTS(fp_node_input(node, 0)));
    cast->attrs = node->attrs;
    cast->attr_count = node->attr_count;
    fp_set_int(cast, "to", to);
    return true;
}

/* A lossless cast before another changes nothing, unless it takes an integer through a float:
 * out of range, integers wrap and floats do not. */
static bool merge(fp_pass *p, fp_node *node)
{
    const fp_node *inner = fp_producer(node, 0, "Cast");
    if (!inner)
        return false;
    fp_dtype from = fp_input_type(inner, 0)->dtype, middle = fp_input_type(node, 0)->dtype;
    fp_dtype to = node->outputs[0]->type.dtype;
    bool is_direct = from == FP_BOOL || fp_dtype_is_float(from) == fp_dtype_is_float(middle);
    if (!is_lossless(from, middle) || !(to == from || (is_direct && is_plain(to))))
        return false;
    fp_rewire(p, node, 0, fp_node_input(inner, 0));
    return true;
}

/* Transpose(Cast(w)) to a wider type may grow the file too much to fold. In Cast(Transpose(w)) the
 * Transpose folds at no cost, whatever becomes of the Cast. */
static bool transpose_first(fp_pass *p, fp_node *node)
{
    fp_node *cast = fp_sole_producer(node, 0, "Cast");
    fp_value *narrow = cast ? fp_node_input(cast, 0) : NULL;
    if (!narrow || !node->outputs[0]->constant || !fp_constant_is_unshared(narrow))
        return false;
    fp_dtype from = narrow->type.dtype;
    if (fp_dtype_bits(from) < 8 ||
        fp_dtype_bits(from) >= fp_dtype_bits(cast->outputs[0]->type.dtype))
        return false;
    if (fp_expr_bytes(node->outputs[0]->constant) - fp_expr_bytes(narrow->constant) <=
            p->settings->max_growth ||
        !fp_admit(p, "Transpose", FP_INPUTS(narrow)))
        return false;

    fp_value *result = node->outputs[0];
    fp_node_set_output(node, 0, fp_value_new(node->graph, fp_derived_name(narrow, "transposed")));
    fp_node_set_input(node, 0, narrow);
    fp_node_move(cast, node->graph, node->next);
    fp_node_set_input(cast, 0, node->outputs[0]);
    fp_node_set_output(cast, 0, result);
    return true;
}

const fp_rewrite fp_cast_rewrites[] = {
    {"CastLike", name_the_type},
    {"Cast", merge},
    {"Transpose", transpose_first},
    {0},
};
