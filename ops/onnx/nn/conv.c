/* Conv, ConvTranspose and the causal convolution with state. */
#include "ops/lower/shorthand.h"
#include "ops/onnx/nn/shared.h"
#include "ops/onnx/nn/window.h"

fp_status fp_nn_set_convolved(fp_rule *c, const fp_type *w, bool channels_last)
{
    const fp_type *x = fp_in(c, 0);
    fp_window window;
    fp_auto_pad auto_pad;
    int64_t groups;
    FP_TRY(fp_window_read(c, w, &window, &auto_pad));
    FP_TRY(fp_nn_count_attr(c, "group", 1, &groups));
    int channel = channels_last ? x->rank - 1 : 1, first = channels_last ? 1 : 2;
    fp_dim dims[FP_MAX_RANK] = {x->dims[0]}, channels;
    FP_TRY(fp_unify(c, x->dims[channel], fp_dim_mul(c->dims, w->dims[1], fp_dim_of(groups)),
                    &channels));
    dims[channel] = w->dims[0];
    for (int i = 0; i < window.rank; i++)
        FP_TRY(fp_window_count(c, &window.axes[i], auto_pad, x->dims[first + i], &dims[first + i]));
    return fp_set_out(c, 0, fp_out_dtype(c, 0), x->rank, dims);
}

fp_status fp_nn_conv_shape(fp_rule *c)
{
    return fp_nn_set_convolved(c, fp_in(c, fp_nn_second_operand(c)), flag(c, "channels_last"));
}

fp_status fp_nn_convolve(fp_rule *c, fp_ex x, fp_ex w, fp_ex *y)
{
    fp_window window;
    FP_TRY(fp_window_settle(c, fp_in(c, fp_nn_second_operand(c)), &window));
    *y = fp_nn_conv(c->b, x, w, fp_attr_int(c->node, "group", 1), &window);
    return FP_OK;
}

static fp_status conv_lower(fp_rule *c)
{
    fp_ex y;
    FP_TRY(fp_nn_convolve(c, fp_in_expr(c, 0), fp_in_expr(c, 1), &y));
    return fp_set_expr(c, 0, with_channels(c, FP_ADD, y, 2));
}

/* Reads the window of a ConvTranspose, and the lengths of its result. The window's counts and
 * padding hold only if the input's shape is static. */
static fp_status transposed_window(fp_rule *c, fp_window *window, fp_dim *counts)
{
    fp_auto_pad auto_pad;
    int64_t extras[FP_MAX_RANK];
    FP_TRY(fp_window_read(c, fp_in(c, 1), window, &auto_pad));
    FP_TRY(fp_window_list(c, "output_padding", window->rank, 0, 0, extras));
    fp_ints wanted = fp_attr_ints(c->node, "output_shape");
    if (wanted.count > 0 && wanted.count != window->rank && wanted.count != window->rank + 2)
        return FP_DECLINE(c, "attribute 'output_shape' does not fit its input");
    for (int i = 0; i < window->rank; i++) {
        fp_slide *slide = &window->axes[i];
        fp_dim spread = fp_dim_mul(c->dims, fp_in(c, 0)->dims[2 + i], fp_dim_of(slide->stride));
        int64_t overlap = fp_slide_span(slide) + extras[i] - slide->stride;
        fp_dim full =
            fp_dim_add(c->dims, fp_spread_length(c->dims, slide, fp_in(c, 0)->dims[2 + i]),
                       fp_dim_of(extras[i]));
        bool same = auto_pad == FP_PADS_SAME_UPPER || auto_pad == FP_PADS_SAME_LOWER;
        if (wanted.count > 0)
            counts[i] = fp_dim_of(wanted.at[wanted.count - window->rank + i]);
        else if (same && overlap < 0)
            return FP_DECLINE(c, "runtimes differ on SAME padding with so long a stride");
        else if (same)
            counts[i] = spread;
        else
            counts[i] = fp_dim_sub(c->dims, full, fp_dim_of(slide->before + slide->after));
        slide->count = counts[i].n;
        if (wanted.count > 0 || same) {
            int64_t dropped = fp_max(fp_dim_sub(c->dims, full, counts[i]).n, 0);
            slide->before = auto_pad == FP_PADS_SAME_UPPER ? dropped / 2 : dropped - dropped / 2;
        }
    }
    return FP_OK;
}

static fp_status transposed_shape(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0), *w = fp_in(c, 1);
    fp_window window;
    fp_dim dims[FP_MAX_RANK], channels;
    int64_t groups;
    FP_TRY(transposed_window(c, &window, dims + 2));
    FP_TRY(fp_nn_count_attr(c, "group", 1, &groups));
    FP_TRY(fp_unify(c, x->dims[1], w->dims[0], &channels));
    dims[0] = x->dims[0];
    dims[1] = fp_dim_mul(c->dims, w->dims[1], fp_dim_of(groups));
    return fp_set_out(c, 0, x->dtype, x->rank, dims);
}

static fp_status transposed_lower(fp_rule *c)
{
    fp_window window;
    fp_dim counts[FP_MAX_RANK];
    FP_TRY(transposed_window(c, &window, counts));
    fp_ex y = fp_nn_conv_transpose(c->b, fp_in_expr(c, 0), fp_in_expr(c, 1),
                                   fp_attr_int(c->node, "group", 1), &window);
    return fp_set_expr(c, 0, with_channels(c, FP_ADD, y, 2));
}

/* x[B, C, L] by w[C, 1, K]. The state is the samples that the next call will need. */
fp_status fp_nn_causal_conv_shape(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0), *w = fp_in(c, 1);
    int64_t dilation;
    FP_TRY(fp_need_rank(c, 0, 3, 3));
    FP_TRY(fp_need_rank(c, 1, 3, 3));
    FP_TRY(fp_nn_count_attr(c, "dilation", 1, &dilation));
    fp_dim gaps = fp_dim_sub(c->dims, w->dims[2], fp_dim_of(1));
    FP_TRY(fp_set_out_type(c, 0, *x));
    return SET_OUT(c, 1, x->dtype, x->dims[0], x->dims[1],
                   fp_dim_mul(c->dims, gaps, fp_dim_of(dilation)));
}

static fp_status causal_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    int activates;
    FP_TRY(
        fp_word_attr(c, "activation", (const char *[]){"none", "silu", "swish", NULL}, &activates));
    const fp_dim *dims = fp_in(c, 0)->dims;
    int64_t dilation = fp_attr_int(c->node, "dilation", 1);
    fp_window window = {1, {{fp_in(c, 1)->dims[2].n, 1, dilation, .count = dims[2].n}}};
    int64_t kept = fp_slide_span(window.axes) - 1;
    if (fp_has_in(c, 3) && (fp_in(c, 3)->rank != 3 || fp_in(c, 3)->dims[2].n != kept))
        return FP_DECLINE(c, "its state does not fit its kernel");
    fp_ex samples = fp_has_in(c, 3) ? joined(b, fp_in_expr(c, 3), fp_in_expr(c, 0), 2)
                                    : fp_ex_pad(b, fp_in_expr(c, 0), 2, kept, 0, NULL);
    fp_ex y = fp_nn_conv(b, samples, fp_in_expr(c, 1), dims[1].n, &window);
    y = with_channels(c, FP_ADD, y, 2);
    FP_TRY(fp_set_expr(c, 0, activates ? fp_nn_swish(b, y, 1) : y));
    return fp_set_expr(c, 1, fp_ex_slice(b, samples, 2, dims[2].n, kept, 1));
}

static const fp_op rows[] = {
    ROW("Conv", 1, 2, 3, .kind = FP_KIND_CONV, .shape = fp_nn_conv_shape, .lower = conv_lower,
        .read = fp_window_meaning),
    ROW("ConvTranspose", 1, 2, 3, .kind = FP_KIND_CONV, .mode = FP_TRANSPOSED,
        .shape = transposed_shape, .lower = transposed_lower, .read = fp_window_meaning),
    ROW("CausalConvWithState", 27, 2, 4, .shape = fp_nn_causal_conv_shape, .lower = causal_lower),
};

FP_FAMILY(fp_conv_ops, "", rows);
