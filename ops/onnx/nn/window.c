/* Reads kernel_shape, strides, dilations, pads, auto_pad and ceil_mode. */
#include "ops/onnx/nn/window.h"

#include "ops/lower/shorthand.h"

fp_status fp_window_list(fp_rule *c, const char *name, int count, int64_t least, int64_t fallback,
                         int64_t *values)
{
    fp_ints list = fp_attr_ints(c->node, name);
    if (list.count > 0 && list.count != count)
        return FP_DECLINE(c, "attribute '%s' has %" PRId64 " values, not %d", name, list.count,
                          count);
    for (int i = 0; i < count; i++) {
        values[i] = list.count > 0 ? list.at[i] : fallback;
        if (list.count > 0 && (values[i] < least || values[i] > INT32_MAX))
            return FP_DECLINE(c, "attribute '%s' has the value %" PRId64, name, values[i]);
    }
    return FP_OK;
}

static fp_status read_sizes(fp_rule *c, const fp_type *weights, int rank, int64_t *sizes)
{
    FP_TRY(fp_window_list(c, "kernel_shape", rank, 1, 0, sizes));
    if (weights && weights->rank != rank + 2)
        return FP_REJECT(c, "its input has rank %d but its weights %d", rank + 2, weights->rank);
    for (int i = 0; i < rank; i++) {
        if (weights && fp_dim_is_static(weights->dims[2 + i])) {
            if (sizes[i] && sizes[i] != weights->dims[2 + i].n)
                return FP_DECLINE(c, "attribute 'kernel_shape' contradicts the weights");
            sizes[i] = weights->dims[2 + i].n;
        }
        if (sizes[i] < 1 || sizes[i] > INT32_MAX)
            return FP_DECLINE(c, "the size of its window is not known");
    }
    return FP_OK;
}

fp_status fp_window_read(fp_rule *c, const fp_type *weights, fp_window *window,
                         fp_auto_pad *auto_pad)
{
    static const char *const modes[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "", NULL};
    FP_TRY(fp_need_rank(c, 0, 3, FP_MAX_RANK));
    int rank = fp_in(c, 0)->rank - 2, mode;
    int64_t sizes[FP_MAX_RANK], strides[FP_MAX_RANK], dilations[FP_MAX_RANK];
    int64_t pads[2 * FP_MAX_RANK];
    FP_TRY(read_sizes(c, weights, rank, sizes));
    FP_TRY(fp_window_list(c, "strides", rank, 1, 1, strides));
    FP_TRY(fp_window_list(c, "dilations", rank, 1, 1, dilations));
    FP_TRY(fp_window_list(c, "pads", 2 * rank, 0, 0, pads));
    FP_TRY(fp_word_attr(c, "auto_pad", modes, &mode));
    *auto_pad = *modes[mode] ? (fp_auto_pad)mode : FP_PADS_GIVEN;
    window->rank = rank;
    for (int i = 0; i < rank; i++) {
        window->axes[i] = (fp_slide){sizes[i], strides[i], dilations[i], pads[i], pads[rank + i]};
        if (*auto_pad != FP_PADS_GIVEN && (pads[i] || pads[rank + i]))
            return FP_DECLINE(c, "it has both 'pads' and 'auto_pad'");
    }
    return FP_OK;
}

fp_status fp_window_count(fp_rule *c, const fp_slide *slide, fp_auto_pad auto_pad, fp_dim in,
                          fp_dim *count)
{
    if (auto_pad == FP_PADS_SAME_UPPER || auto_pad == FP_PADS_SAME_LOWER) {
        *count = fp_dim_ceil_div(c->dims, in, fp_dim_of(slide->stride));
        return FP_OK;
    }
    if (flag(c, "ceil_mode") && auto_pad == FP_PADS_NONE && slide->stride > 1)
        return FP_DECLINE(c, "runtimes differ on ceil_mode with VALID padding");
    return fp_count_windows(c, slide, flag(c, "ceil_mode"), in, count);
}

fp_status fp_window_meaning(fp_rule *c, fp_meaning *m)
{
    fp_auto_pad auto_pad;
    m->weight = fp_node_input(c->node, 1);
    m->bias = fp_node_input(c->node, 2);
    m->takes_bias = m->weight;
    FP_TRY(fp_window_read(c, fp_in(c, 1), &m->sliding.window, &auto_pad));
    m->axes = axes_from(2, m->x->type.rank);
    m->sliding.is_transposed = m->kind == FP_KIND_CONV && fp_conv_is_transposed(c->node);
    m->sliding.is_padding_open = auto_pad >= FP_PADS_SAME_UPPER || flag(c, "ceil_mode") ||
                                 fp_attr_find(c->node, "output_shape");
    return fp_nn_count_attr(c, "group", 1, &m->sliding.groups);
}

fp_status fp_window_settle(fp_rule *c, const fp_type *weights, fp_window *window)
{
    fp_auto_pad auto_pad;
    FP_TRY(fp_window_read(c, weights, window, &auto_pad));
    for (int i = 0; i < window->rank; i++) {
        fp_slide *slide = &window->axes[i];
        fp_dim in = fp_in(c, 0)->dims[2 + i], count;
        FP_TRY(fp_window_count(c, slide, auto_pad, in, &count));
        slide->count = count.n;
        if (auto_pad != FP_PADS_SAME_UPPER && auto_pad != FP_PADS_SAME_LOWER)
            continue;
        int64_t total = (count.n - 1) * slide->stride + fp_slide_span(slide) - in.n;
        if (total < -1)
            return FP_DECLINE(c, "runtimes differ on SAME padding with so long a stride");
        total = fp_max(total, 0);
        slide->before = (total + (auto_pad == FP_PADS_SAME_LOWER)) / 2;
        slide->after = total - slide->before;
    }
    return FP_OK;
}
