/* Fewer and better placed casts. */
#include "passes/list.h"

/* The types that every dialect casts between alike, whatever else the cast says. */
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

/* The cast that makes the node's operand, unless it does more than change the dtype. */
static fp_node *cast_before(fp_node *maker)
{
    return fp_node_kind(maker) == FP_KIND_CAST && !fp_node_has(maker, FP_SETS_MORE) ? maker : NULL;
}

/* A lossless cast before another changes nothing, unless it takes an integer through a float:
 * out of range, integers wrap and floats do not. */
static bool merge(fp_pass *p, fp_node *node)
{
    const fp_node *inner = cast_before(fp_maker(node, fp_node_input(node, 0)));
    if (!inner || fp_node_has(node, FP_SETS_MORE))
        return false;
    fp_meaning m = {FP_KIND_CAST, fp_node_input(inner, 0), .result = node->outputs[0]->type};
    fp_dtype from = m.x->type.dtype, middle = fp_input_type(node, 0)->dtype, to = m.result.dtype;
    bool is_direct = from == FP_BOOL || fp_dtype_is_float(from) == fp_dtype_is_float(middle);
    if (!is_lossless(from, middle))
        return false;
    if (to == from && fp_replace_with(p, node, m.x))
        return true;
    return (to == from || (is_direct && is_plain(to))) && fp_replace_by(p, node, &m);
}

/* A transpose of a weight that is cast to a wider type may grow the file too much to fold. Before
 * the cast it folds at no cost, whatever becomes of the cast. */
static bool transpose_first(fp_pass *p, fp_node *node)
{
    const fp_value *result = node->outputs[0];
    const fp_node *cast = cast_before(fp_sole_maker(node, fp_node_input(node, 0)));
    fp_meaning m;
    if (!cast || !result->constant || !fp_node_meaning(node, &m))
        return false;
    m.x = fp_node_input(cast, 0);
    int bits = fp_dtype_bits(m.x->type.dtype);
    if (!fp_constant_is_unshared(p, m.x) || bits < 8 || bits >= fp_dtype_bits(result->type.dtype) ||
        fp_expr_bytes(result->constant) - fp_expr_bytes(m.x->constant) <= p->settings->max_growth)
        return false;
    return fp_replace_by(
        p, node, &(fp_meaning){FP_KIND_CAST, fp_make(p, "transposed", &m), .result = result->type});
}

const fp_rewrite fp_cast_rewrites[] = {
    FP_FOR_KIND(CAST, merge), FP_FOR_KIND(TRANSPOSE, transpose_first), {0}};
