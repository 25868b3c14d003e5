/* Operators whose results share input 0's storage, always or where strides and dtype allow, and
 * their twins that always copy. Sizes come from the recorded results. */
#include "ops/aten/rule.h"
#include "ops/aten/strides.h"
#include "ops/infer.h"

static fp_shape unpermuted(int rank)
{
    fp_shape order = {rank};
    for (int axis = 0; axis < rank; axis++)
        order.dims[axis] = axis;
    return order;
}

static fp_status lower_convert(fp_rule *c)
{
    fp_dtype dtype = fp_aten_dtype_out(c);
    fp_ex x = fp_aten_self(c);
    if (x && x->dtype != dtype && fp_dtype_is_float(dtype) && fp_dtype_size(dtype) == 1 &&
        !c->inference->fold_quantized)
        return FP_DECLINE(c, "it quantizes to 8-bit floats; --fold-quantized folds it");
    return fp_aten_set(c, 0, x);
}

static fp_status lower_bitcast(fp_rule *c)
{
    return fp_aten_set(c, 0, fp_ex_bitcast(c->b, fp_aten_self(c), fp_aten_dtype_out(c)));
}

static fp_status lower_expand(fp_rule *c)
{
    return fp_aten_fill(c, fp_aten_self(c));
}

static fp_status lower_permute(fp_rule *c)
{
    fp_ex x = fp_aten_self(c);
    fp_ints dims = fp_attr_ints(c->node, "dims");
    if (!x || dims.count != x->rank)
        return FP_REJECT(c, "its dims do not fit its input");
    fp_shape order = {x->rank};
    for (int i = 0; i < x->rank; i++) {
        int axis;
        FP_TRY(fp_axis(c, dims.at[i], x->rank, &axis));
        order.dims[i] = axis;
    }
    return fp_aten_set(c, 0, fp_ex_transpose(c->b, x, order));
}

/* With no arguments, as for `t` and `mT`, the last two axes. */
static fp_status lower_transpose(fp_rule *c)
{
    fp_ex x;
    int first, second;
    FP_TRY(fp_aten_along(c, "dim1", fp_attr_int(c->node, "axis1", -1), &x, &second));
    FP_TRY(
        fp_aten_along(c, "dim0", fp_attr_int(c->node, "axis0", x->rank > 1 ? -2 : -1), &x, &first));
    fp_shape order = unpermuted(x->rank);
    order.dims[first] = second;
    order.dims[second] = first;
    return fp_aten_set(c, 0, fp_ex_transpose(c->b, x, order));
}

static fp_status lower_reverse_axes(fp_rule *c)
{
    fp_ex x = fp_aten_self(c);
    fp_shape order = {x ? x->rank : 0};
    for (int axis = 0; axis < order.rank; axis++)
        order.dims[axis] = order.rank - 1 - axis;
    return fp_aten_set(c, 0, fp_ex_transpose(c->b, x, order));
}

static fp_status lower_movedim(fp_rule *c)
{
    fp_ex x;
    int from, to;
    FP_TRY(fp_aten_along(c, "source", 0, &x, &from));
    FP_TRY(fp_aten_along(c, "destination", 0, &x, &to));
    return fp_aten_set(c, 0, fp_ex_move_axis(c->b, x, from, to));
}

/* Of real numbers, the conjugate is the number itself. */
static fp_status need_real(fp_rule *c)
{
    fp_dtype dtype = fp_aten_dtype_out(c);
    return dtype == FP_C64 || dtype == FP_C128 ? FP_DECLINE(c, "it conjugates complex numbers")
                                               : FP_OK;
}

static fp_status lower_conjugate(fp_rule *c)
{
    FP_TRY(need_real(c));
    return fp_aten_lower_same(c);
}

static fp_status lower_adjoint(fp_rule *c)
{
    FP_TRY(need_real(c));
    return lower_transpose(c);
}

enum { MESH = 1 };

/* meshgrid's "xy" order exchanges the first two axes. */
static fp_status lower_broadcast_each(fp_rule *c)
{
    fp_ex *parts;
    int count = fp_aten_list(c, "tensors", &parts);
    bool is_swapped = count > 1 && is(fp_attr_text(c->node, "indexing", "ij"), "xy");
    if (count != c->node->output_count)
        return FP_REJECT(c, "it has not as many results as inputs");
    for (int i = 0; i < count; i++) {
        fp_shape shape = fp_aten_shape_out(c, i);
        if (c->node->op->mode == MESH && shape.rank != count)
            return FP_REJECT(c, "its results have not an axis for each input");
        if (c->node->op->mode == MESH)
            parts[i] = fp_nn_along(c->b, parts[i], is_swapped && i < 2 ? 1 - i : i, count);
        FP_TRY(fp_aten_set(c, i, fp_ex_broadcast(c->b, parts[i], shape)));
    }
    return FP_OK;
}

/* slice, narrow and select: as many elements as the result holds. */
static fp_status lower_slice(fp_rule *c)
{
    fp_ex x;
    int axis;
    FP_TRY(fp_aten_along(c, "dim", 0, &x, &axis));
    if (c->node->input_count > 1)
        return FP_DECLINE(c, "its start is a tensor");
    bool selects = fp_aten_has(c, "index");
    int64_t size = x->dims[axis], start = fp_attr_int(c->node, selects ? "index" : "start", 0);
    int64_t count = selects ? 1 : fp_aten_shape_out(c, 0).dims[axis];
    start = start < 0 ? fp_max(fp_add_sat(start, size), 0) : fp_min(start, size);
    int64_t step = count > 1 ? fp_attr_int(c->node, "step", 1) : 1;
    return fp_aten_set(c, 0, fp_ex_slice(c->b, x, axis, count ? start : 0, count, step));
}

/* split, chunk and unbind: consecutive stretches, as long as the results say. */
static fp_status lower_split(fp_rule *c)
{
    fp_ex x = fp_aten_self(c);
    int axis;
    FP_TRY(fp_aten_along(c, "dim", x && x->rank > 1 ? c->node->op->axis : 0, &x, &axis));
    int64_t start = 0;
    for (int i = 0; i < c->node->output_count; i++) {
        fp_shape shape = fp_aten_shape_out(c, i);
        int64_t count = shape.rank < x->rank ? 1 : shape.dims[axis];
        FP_TRY(fp_aten_set(c, i, fp_ex_slice(c->b, x, axis, start, count, 1)));
        start += count;
    }
    return start == x->dims[axis] ? FP_OK : FP_DECLINE(c, "its results are not consecutive");
}

static fp_status lower_unfold(fp_rule *c)
{
    fp_ex x;
    int axis;
    FP_TRY(fp_aten_along(c, "dimension", 0, &x, &axis));
    return fp_aten_set(c, 0,
                       fp_ex_windows(c->b, x, axis, fp_aten_shape_out(c, 0).dims[axis],
                                     fp_attr_int(c->node, "step", 1),
                                     fp_attr_int(c->node, "size", 1), 1));
}

static fp_status lower_diagonal(fp_rule *c)
{
    fp_builder *b = c->b;
    fp_ex x;
    int rows, columns;
    FP_TRY(fp_aten_along(c, "dim1", 0, &x, &rows));
    FP_TRY(fp_aten_along(c, "dim2", 1, &x, &columns));
    fp_shape shape = fp_aten_shape_out(c, 0);
    int last = x->rank - 1;
    if (rows == columns || shape.rank != last || shape.dims[last - 1] == 0)
        return FP_DECLINE(c, "its diagonal is empty");
    int64_t width = x->dims[columns], count = shape.dims[last - 1];
    int64_t offset = fp_attr_int(c->node, "offset", 0);
    shape.dims[last - 1] = x->dims[rows] * width;
    x = fp_ex_move_axis(b, fp_ex_move_axis(b, x, rows, last), columns - (columns > rows), last);
    return fp_aten_set(c, 0,
                       fp_ex_slice(b, fp_ex_reshape(b, x, shape), last - 1,
                                   offset < 0 ? fp_mul_sat(offset, -width) : offset, count,
                                   width + 1));
}

/* The result's recorded strides and offset are the arguments, with their defaults filled in. */
static fp_status lower_as_strided(fp_rule *c)
{
    fp_ex x = fp_aten_self(c);
    fp_strided place;
    if (!x || !fp_has_out(c, 0) || fp_node_input(c->node, 0)->layout ||
        !fp_strided_of(fp_out(c, 0), c->node->outputs[0]->layout, &place))
        return FP_DECLINE(c, "its input is not dense");
    fp_ex storage = fp_ex_reshape(c->b, x, FP_SHAPE(fp_expr_count(x)));
    return fp_aten_set(c, 0, fp_ex_strided(c->b, storage, &place));
}

#define ROW_OF(name, what, traits, rule, ...) \
    ATEN(name, traits, FP_KIND_##what, .lower = rule, __VA_ARGS__)
#define VIEW(name, what, rule, ...) ROW_OF(name, what, FP_VIEW_OF_INPUT, rule, __VA_ARGS__)
#define COPY(name, what, rule, ...) ROW_OF(name, what, 0, rule, __VA_ARGS__)
#define VIEW_AND_COPY(name, ...) VIEW(name, __VA_ARGS__), COPY(name "_copy", __VA_ARGS__)
#define MAY_COPY(name, what, rule, ...) \
    ROW_OF(name, what, FP_VIEW_OF_INPUT | FP_MAY_COPY, rule, __VA_ARGS__)
/* The second operand gives only its type, so it need not be constant. */
#define LIKE_OTHER(name, what, more, rule, ...) \
    ROW_OF(name, what, FP_VIEW_OF_INPUT | FP_LOWERS_EARLY | (more), rule, __VA_ARGS__)

static const fp_op rows[] = {
    VIEW_AND_COPY("view", RESHAPE, fp_aten_lower_same),
    VIEW("view.dtype", OTHER, lower_bitcast),
    ATEN("view_copy.dtype", .lower = lower_bitcast),
    VIEW("_unsafe_view", RESHAPE, fp_aten_lower_same),
    VIEW_AND_COPY("alias", IDENTITY, fp_aten_lower_same),
    VIEW_AND_COPY("detach", IDENTITY, fp_aten_lower_same),
    VIEW("detach_", IDENTITY, fp_aten_lower_same), /* changes no element */
    VIEW_AND_COPY("lift_fresh", IDENTITY, fp_aten_lower_same),
    VIEW("positive", IDENTITY, fp_aten_lower_same),
    VIEW_AND_COPY("squeeze", RESHAPE, fp_aten_lower_same),
    VIEW_AND_COPY("unsqueeze", RESHAPE, fp_aten_lower_same),
    VIEW("unflatten", RESHAPE, fp_aten_lower_same),
    VIEW("atleast_1d.default", RESHAPE, fp_aten_lower_same),
    VIEW("atleast_2d.default", RESHAPE, fp_aten_lower_same),
    VIEW("atleast_3d.default", RESHAPE, fp_aten_lower_same),
    MAY_COPY("resolve_conj", IDENTITY, fp_aten_lower_same),
    MAY_COPY("resolve_neg", IDENTITY, fp_aten_lower_same),
    MAY_COPY("reshape", RESHAPE, fp_aten_lower_same),
    MAY_COPY("flatten", RESHAPE, fp_aten_lower_same),
    MAY_COPY("ravel", RESHAPE, fp_aten_lower_same),
    MAY_COPY("contiguous", IDENTITY, fp_aten_lower_same),
    MAY_COPY("to", CAST, lower_convert),
    COPY("_to_copy", CAST, lower_convert),
    COPY("clone", IDENTITY, fp_aten_lower_same),
    /* While training these are random, as dialect.c finds. */
    MAY_COPY("dropout", IDENTITY, fp_aten_lower_same),
    MAY_COPY("feature_dropout", IDENTITY, fp_aten_lower_same),
    MAY_COPY("alpha_dropout", IDENTITY, fp_aten_lower_same),
    MAY_COPY("feature_alpha_dropout", IDENTITY, fp_aten_lower_same),
    LIKE_OTHER("view_as", RESHAPE, 0, fp_aten_lower_same),
    LIKE_OTHER("expand_as", EXPAND, 0, lower_expand),
    LIKE_OTHER("reshape_as", RESHAPE, FP_MAY_COPY, fp_aten_lower_same),
    LIKE_OTHER("type_as", CAST, FP_MAY_COPY, lower_convert),
    VIEW_AND_COPY("expand", EXPAND, lower_expand),
    VIEW("broadcast_to", EXPAND, lower_expand),
    ATEN("broadcast_tensors", FP_VIEW_OF_EACH, .lower = lower_broadcast_each),
    ATEN("meshgrid", FP_VIEW_OF_EACH, .mode = MESH, .lower = lower_broadcast_each),
    VIEW_AND_COPY("permute", TRANSPOSE, lower_permute),
    VIEW_AND_COPY("transpose", TRANSPOSE, lower_transpose),
    VIEW_AND_COPY("t", TRANSPOSE, lower_transpose),
    VIEW("mT", TRANSPOSE, lower_transpose),
    VIEW("mH", OTHER, lower_adjoint),
    VIEW("matrix_H", OTHER, lower_adjoint),
    VIEW("adjoint", OTHER, lower_adjoint),
    VIEW("conj", OTHER, lower_conjugate),
    VIEW("_conj", OTHER, lower_conjugate),
    VIEW("swapaxes", TRANSPOSE, lower_transpose),
    VIEW("swapdims", TRANSPOSE, lower_transpose),
    VIEW("numpy_T", TRANSPOSE, lower_reverse_axes),
    VIEW("movedim.int", TRANSPOSE, lower_movedim),
    VIEW("moveaxis.int", TRANSPOSE, lower_movedim),
    VIEW("movedim", TRANSPOSE, NULL),
    VIEW("moveaxis", TRANSPOSE, NULL),
    VIEW_AND_COPY("slice", SLICE, lower_slice),
    VIEW_AND_COPY("narrow", SLICE, lower_slice),
    VIEW_AND_COPY("select", SELECT, lower_slice),
    VIEW_AND_COPY("split", SPLIT, lower_split),
    VIEW_AND_COPY("split_with_sizes", SPLIT, lower_split),
    VIEW_AND_COPY("unbind", SPLIT, lower_split),
    VIEW("chunk", SPLIT, lower_split),
    VIEW("unsafe_split", SPLIT, lower_split),
    VIEW("unsafe_chunk", SPLIT, lower_split),
    VIEW("tensor_split", SPLIT, lower_split),
    VIEW("vsplit", SPLIT, lower_split),
    VIEW("hsplit", SPLIT, lower_split, .axis = 1),
    VIEW("dsplit", SPLIT, lower_split, .axis = 2),
    VIEW_AND_COPY("unfold", REARRANGE, lower_unfold),
    VIEW_AND_COPY("diagonal", REARRANGE, lower_diagonal),
    VIEW("as_strided", REARRANGE, lower_as_strided),
    VIEW("_reshape_alias", RESHAPE, NULL),
    VIEW("_neg_view", OTHER, NULL),
    VIEW("linalg_diagonal", REARRANGE, NULL),
};

FP_FAMILY(fp_aten_views, "aten", rows);
