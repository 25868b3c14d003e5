/* Decomposes elementwise operators, and the small composites that have no kind.
 *
 * Only the size of a formula matters, since that decides whether Inductor stores its result. Sizes
 * count operations and constants, and are those of torch/_refs and torch/_decomp. */
#include <string.h>

#include "planner/runtimes/inductor/decompose.h"

/* These compute in float32. */
typedef struct {
    const char *names;
    int cost;
    bool reads_twice;
    int number_count;
    double numbers[FP_PRIM_NUMBERS];
} activation;

static const activation activations[] = {
    {"gelu", 5, true, 3, {0.5, 0.7071, 1}},
    {"silu", 4, true, 1, {1}},
    {"hardswish", 5, true, 3, {3, 0, 6}},
    {"hardsigmoid", 4, false, 3, {3, 0, 6}},
    {"hardtanh relu6 clamp clip", 2, false, 2, {0, 6}},
    {"leaky_relu prelu threshold", 3, true, 2, {0, 0.01}},
    {"elu selu celu log_sigmoid", 6, true, 2, {0, 1}},
    {"softplus mish", 6, true, 2, {1, 20}},
};
static const activation gelu_by_tanh = {"gelu", 9, true, 4, {0.5, 0.7979, 0.0447, 1}};

static bool broadcasts(const fp_tensor *operand, const fp_tensor *to)
{
    for (int axis = 1; axis <= operand->rank; axis++) {
        int64_t dim = operand->dims[operand->rank - axis];
        if (axis > to->rank || (dim != 1 && dim != to->dims[to->rank - axis]))
            return false;
    }
    return true;
}

static void read_somehow(fp_prim_graph *g, fp_prim *y, fp_prim *x)
{
    if (x)
        fp_prim_read(g, y, x,
                     broadcasts(&x->eager, &y->eager) ? NULL : fp_prim_coordinates(g, x, ~0U));
}

fp_prim *fp_decompose_formula(fp_decomposer *d, int cost)
{
    fp_prim *y = fp_prim_new(d->g, FP_PRIM_POINTWISE, &d->type, NULL);
    for (int i = 0; i < d->node->input_count; i++)
        read_somehow(d->g, y, fp_prim_of(d, d->node->inputs[i].value));
    y->cost = cost;
    return y;
}

static fp_prim *activate(fp_decomposer *d, const activation *a)
{
    if (!strcmp(fp_attr_text(d->node, "approximate", ""), "tanh"))
        a = &gelu_by_tanh;
    fp_prim *x = fp_prim_widen(d->g, d->x),
            *y = fp_prim_map(d->g, a->cost - a->reads_twice, x, NULL);
    for (int i = 0; i < a->number_count; i++)
        fp_prim_with(y, a->numbers[i]);
    for (int i = 1; i < d->node->input_count; i++)
        read_somehow(d->g, y, fp_prim_of(d, d->node->inputs[i].value));
    return a->reads_twice ? fp_prim_map(d->g, 1, x, y) : y;
}

static fp_prim *with_own_numbers(const fp_decomposer *d, fp_prim *y)
{
    for (int i = 0; i < d->node->attr_count; i++) {
        const fp_attr *attr = &d->node->attrs[i];
        if (attr->kind == FP_ATTR_FLOAT ||
            (attr->kind == FP_ATTR_INT && attr->form == FP_FORM_PLAIN))
            fp_prim_with(y, fp_attr_float(d->node, attr->name, 0));
    }
    return y;
}

fp_prim *fp_decompose_elementwise(fp_decomposer *d)
{
    fp_op_kind kind = fp_node_kind(d->node);
    if (kind == FP_KIND_CAST && d->x)
        return d->x->eager.dtype == d->type.dtype ? fp_prim_clone(d->g, d->x, &d->type)
                                                  : fp_prim_cast(d->g, d->x, d->type.dtype);
    for (size_t i = 0; i < FP_COUNT(activations); i++)
        if (d->x && d->x->eager.count == d->type.count &&
            fp_is_operator(d->node, activations[i].names))
            return activate(d, &activations[i]);
    fp_prim *y = fp_decompose_formula(d, 1);
    FP_EACH (operand, y->operands) {
        fp_dtype dtype = operand->prim->eager.dtype;
        bool selects = dtype == FP_BOOL && (kind == FP_KIND_WHERE || kind == FP_KIND_ELEMENTWISE);
        y->cost += dtype != d->type.dtype && !selects && d->type.dtype != FP_BOOL;
    }
    y->kind = kind;
    /* A square is multiplied out. */
    return kind == FP_KIND_POW && fp_attr_float(d->node, "exponent", 0) == 2
               ? y
               : with_own_numbers(d, y);
}

static fp_prim *generate(fp_decomposer *d, int cost)
{
    fp_prim *y = fp_prim_new(d->g, FP_PRIM_POINTWISE, &d->type, NULL);
    y->cost = cost;
    return y;
}

/* Any but the plainest range is a formula of that. */
static fp_prim *count_up(fp_decomposer *d)
{
    fp_tensor type = fp_prim_type(FP_I64, d->type.rank, d->type.dims);
    fp_prim *y = fp_prim_new(d->g, FP_PRIM_POINTWISE, &type, NULL);
    y->kind = FP_KIND_RANGE;
    y->cost = 1;
    if (fp_dtype_is_integer(d->type.dtype))
        return y;
    y = fp_prim_with(fp_prim_map(d->g, 2, y, NULL), fp_attr_float(d->node, "step", 1));
    return fp_prim_with(y, fp_attr_float(d->node, "start", 0));
}

static fp_prim *broadcast_each(fp_decomposer *d)
{
    bool is_mesh = fp_is_operator(d->node, "meshgrid");
    for (int i = 0; i < d->node->input_count && i < d->node->output_count; i++) {
        fp_prim *x = fp_prim_of(d, d->node->inputs[i].value);
        int order[FP_MAX_RANK];
        for (int axis = 0; axis < d->type.rank; axis++)
            order[axis] = axis == i && x && x->eager.count == d->type.dims[axis] ? 0 : FP_NONE;
        if (x && is_mesh && x->eager.rank == 1)
            x = fp_prim_permute(d->g, x, d->type.rank, order);
        d->results[i] = x ? fp_prim_expand(d->g, x, d->type.rank, d->type.dims) : NULL;
    }
    return d->results[0];
}

/* The one axis in which two shapes of one rank differ, or FP_NONE. */
static int changed_axis(const fp_tensor *a, const fp_tensor *b)
{
    for (int axis = 0; axis < a->rank && a->rank == b->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return axis;
    return FP_NONE;
}

static fp_prim *gate(fp_decomposer *d)
{
    int axis = changed_axis(&d->x->eager, &d->type);
    if (axis == FP_NONE)
        return NULL;
    int64_t half = d->type.dims[axis];
    fp_prim *first = fp_prim_slice(d->g, d->x, axis, 0, half);
    return fp_prim_map(d->g, 2, first, fp_prim_slice(d->g, d->x, axis, half, half));
}

/* A bit for the axis that an argument names. */
static uint32_t named_axis(const fp_decomposer *d, const fp_prim *x, int64_t usual)
{
    int64_t axis = fp_attr_int(d->node, "dim", usual);
    axis += axis < 0 ? x->eager.rank : 0;
    return axis >= 0 && axis < x->eager.rank ? 1U << axis : 0;
}

static fp_prim *normalise(fp_prim_graph *g, fp_prim *x, uint32_t axes)
{
    fp_prim *squares = fp_prim_reduce(g, fp_prim_map(g, 1, fp_prim_widen(g, x), NULL), axes);
    return fp_prim_map(g, 1, x, fp_prim_map(g, 2, squares, NULL));
}

/* Losses end in a mean, unless the type says that they do not. */
static fp_prim *sum_up(fp_decomposer *d, fp_prim *terms)
{
    return terms->eager.count == d->type.count ? terms : fp_prim_reduce(d->g, terms, ~0U);
}

static fp_prim *composite(fp_decomposer *d, fp_prim *second)
{
    fp_prim_graph *g = d->g;
    const fp_tensor *x = &d->x->eager;
    if (fp_is_operator(d->node, "cross_entropy_loss nll_loss nll_loss_nd nll_loss_forward")) {
        fp_prim *logs = fp_is_operator(d->node, "cross_entropy_loss")
                            ? fp_prim_softmax(g, d->x, x->rank > 1 ? 2 : 1, false)
                            : d->x;
        fp_prim *terms = fp_prim_map(g, 6, fp_prim_cast(g, second, x->dtype), NULL);
        read_somehow(g, terms, logs);
        return sum_up(d, terms);
    }
    if (!broadcasts(&second->eager, x))
        return NULL;
    if (fp_is_operator(d->node, "mse_loss l1_loss smooth_l1_loss huber_loss"))
        return sum_up(d, fp_prim_map(g, 2, d->x, second));
    if (fp_is_operator(d->node, "_weight_norm"))
        return fp_prim_map(g, 1, normalise(g, d->x, ~named_axis(d, d->x, 0)), second);
    if (!fp_is_operator(d->node, "cosine_similarity"))
        return NULL;
    uint32_t axes = named_axis(d, d->x, 1);
    fp_prim *first = normalise(g, d->x, axes);
    second = normalise(g, fp_prim_expand(g, second, x->rank, x->dims), axes);
    return fp_prim_reduce(g, fp_prim_map(g, 1, first, second), axes);
}

fp_prim *fp_decompose_other(fp_decomposer *d)
{
    fp_op_kind kind = fp_node_kind(d->node);
    fp_prim *second = fp_prim_of(d, fp_node_input(d->node, 1));
    if (kind == FP_KIND_FILL)
        return generate(d, 1);
    if (kind == FP_KIND_RANGE)
        return count_up(d);
    if (fp_node_has(d->node, FP_VIEW_OF_EACH) &&
        !fp_is_operator(d->node, "atleast_1d atleast_2d atleast_3d"))
        return broadcast_each(d);
    if (fp_is_operator(d->node, "linspace eye rand rand_like randn randn_like randint"))
        return generate(d, 5);
    if (!d->x || fp_node_has(d->node, FP_VIEW_OF_INPUT))
        return NULL;
    if (kind == FP_KIND_QUANTIZE || kind == FP_KIND_DEQUANTIZE ||
        fp_is_operator(d->node, "tril triu outer kron diff one_hot diag diag_embed bucketize "
                                "searchsorted native_dropout col2im"))
        return fp_decompose_formula(d, 5);
    if (fp_is_operator(d->node, "grid_sampler grid_sampler_2d") && d->type.rank == 4)
        return fp_decompose_resize(d);
    if (fp_is_operator(d->node, "glu"))
        return gate(d);
    if (second && fp_is_operator(d->node, "copy") && broadcasts(&second->eager, &d->type)) {
        second = fp_prim_cast(d->g, second, d->type.dtype);
        return fp_prim_clone(d->g, fp_prim_expand(d->g, second, d->type.rank, d->type.dims),
                             &d->type);
    }
    return second ? composite(d, second) : NULL;
}
