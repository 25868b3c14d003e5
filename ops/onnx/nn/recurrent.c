/* RNN, GRU and LSTM, unrolled. */
#include <strings.h>

#include "ops/lower/shorthand.h"
#include "ops/onnx/nn/shared.h"

enum { X, W, R, BIAS, LENGTHS, FIRST_HIDDEN, FIRST_CELL, PEEPHOLES };
enum { RNN = 1, GRU = 3, LSTM = 4 }; /* their numbers of gates */
enum { FORWARD, REVERSE, BIDIRECTIONAL };

typedef struct {
    int direction;
    bool batch_first;
    fp_dim steps, batch, directions, width;
} layer;

static fp_status read_layer(fp_rule *c, layer *l)
{
    static const char *const directions[] = {"forward", "reverse", "bidirectional", NULL};
    for (int i = X; i <= R; i++)
        FP_TRY(fp_need_rank(c, i, 3, 3));
    FP_TRY(fp_word_attr(c, "direction", directions, &l->direction));
    l->batch_first = flag(c, "layout");
    l->steps = fp_in(c, X)->dims[l->batch_first];
    l->batch = fp_in(c, X)->dims[!l->batch_first];
    l->directions = fp_dim_of(l->direction == BIDIRECTIONAL ? 2 : 1);
    l->width = flag(c, "hidden_size") ? fp_dim_of(fp_attr_int(c->node, "hidden_size", 0))
                                      : fp_in(c, R)->dims[2];
    return FP_OK;
}

fp_status fp_nn_recurrent_shape(fp_rule *c)
{
    layer l;
    FP_TRY(read_layer(c, &l));
    fp_dtype dtype = fp_in(c, X)->dtype;
    for (int i = 1; i <= 2; i++)
        FP_TRY(l.batch_first ? SET_OUT(c, i, dtype, l.batch, l.directions, l.width)
                             : SET_OUT(c, i, dtype, l.directions, l.batch, l.width));
    return l.batch_first ? SET_OUT(c, 0, dtype, l.batch, l.steps, l.directions, l.width)
                         : SET_OUT(c, 0, dtype, l.steps, l.directions, l.batch, l.width);
}

fp_status fp_nn_count_steps(fp_rule *c, int64_t length, int *steps)
{
    if (length < 1 || length > FP_MAX_STEPS)
        return FP_DECLINE(c, "only 1 to %d steps are unrolled", FP_MAX_STEPS);
    *steps = (int)length;
    return FP_OK;
}

/* One direction of a layer, and its state. */
typedef struct {
    fp_rule *c;
    int index; /* among the directions */
    int64_t width;
    fp_ex hidden, cell;
} pass;

static fp_ex own(const pass *p, int input)
{
    return fp_ex_widen(p->c->b, pick(p->c->b, fp_in_expr(p->c, input), 0, p->index));
}

/* One gate's share of the first axis of an input. */
static fp_ex share(const pass *p, int input, int gate)
{
    return fp_ex_slice(p->c->b, own(p, input), 0, gate * p->width, p->width, 1);
}

/* `x` through a gate's weights in W or R, plus the bias that goes with them. */
static fp_ex through(const pass *p, int weights, int gate, fp_ex x)
{
    fp_builder *b = p->c->b;
    fp_ex y = fp_nn_matmul(b, x, transposed(b, share(p, weights, gate)));
    if (!fp_has_in(p->c, BIAS))
        return y;
    return plus(b, y, share(p, BIAS, gate + (weights == R ? p->c->node->op->gates : 0)));
}

static fp_ex gate_sum(const pass *p, int gate, fp_ex x)
{
    return plus(p->c->b, through(p, W, gate, x), through(p, R, gate, p->hidden));
}

/* Applies the direction's activation number `which`. */
static fp_ex activated(const pass *p, int which, fp_ex x)
{
    fp_builder *b = p->c->b;
    int kind = p->c->node->op->gates, count = kind == RNN ? 1 : kind - 1;
    const char *name = kind != RNN && which == 0 ? "Sigmoid" : "Tanh";
    const fp_attr *names = fp_attr_find(p->c->node, "activations");
    int place = p->index * count + which;
    if (names)
        name = names->kind == FP_ATTR_STRINGS && place < names->count ? names->texts[place] : "";
    if (strcasecmp(name, "Sigmoid") == 0)
        return fp_ex_unary(b, FP_SIGMOID, x);
    if (strcasecmp(name, "Tanh") == 0)
        return fp_ex_unary(b, FP_TANH, x);
    if (strcasecmp(name, "Relu") == 0)
        return fp_ex_scalar(b, FP_MAX, x, 0);
    return fp_ex_refuse(b, "activation '%.200s' is not supported", name);
}

static void gru_step(pass *p, fp_ex x)
{
    enum { UPDATE, RESET, CANDIDATE };
    fp_builder *b = p->c->b;
    fp_ex update = activated(p, 0, gate_sum(p, UPDATE, x));
    fp_ex reset = activated(p, 0, gate_sum(p, RESET, x));
    fp_ex past = flag(p->c, "linear_before_reset")
                     ? times(b, reset, through(p, R, CANDIDATE, p->hidden))
                     : through(p, R, CANDIDATE, times(b, reset, p->hidden));
    fp_ex candidate = activated(p, 1, plus(b, through(p, W, CANDIDATE, x), past));
    fp_ex rest = minus(b, fp_ex_like(b, update, 1), update);
    p->hidden = plus(b, times(b, rest, candidate), times(b, update, p->hidden));
}

static fp_ex lstm_gate(const pass *p, int gate, fp_ex x)
{
    fp_ex sum = gate_sum(p, gate, x);
    if (fp_has_in(p->c, PEEPHOLES))
        sum = plus(p->c->b, sum, times(p->c->b, share(p, PEEPHOLES, gate), p->cell));
    return activated(p, 0, sum);
}

static void lstm_step(pass *p, fp_ex x)
{
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    fp_builder *b = p->c->b;
    fp_ex added = times(b, lstm_gate(p, INPUT, x), activated(p, 1, gate_sum(p, CANDIDATE, x)));
    p->cell = plus(b, times(b, lstm_gate(p, FORGET, x), p->cell), added);
    p->hidden = times(b, lstm_gate(p, OUTPUT, x), activated(p, 2, p->cell));
}

/* Takes step `t`, and gives its output. A sequence that has ended keeps its state and gives 0. */
static fp_ex step(pass *p, const layer *l, int t)
{
    fp_builder *b = p->c->b;
    fp_ex x = fp_ex_widen(b, pick(b, fp_in_expr(p->c, X), l->batch_first, t));
    pass before = *p;
    if (p->c->node->op->gates == RNN)
        p->hidden = activated(p, 0, gate_sum(p, 0, x));
    else
        (p->c->node->op->gates == GRU ? gru_step : lstm_step)(p, x);
    if (!fp_has_in(p->c, LENGTHS))
        return p->hidden;
    fp_ex lengths = fp_nn_along(b, wide_in(p->c, LENGTHS), 0, 2);
    lengths = fp_nn_provided(b, lengths, within(b, lengths, 1, (double)l->steps.n));
    fp_ex ended = fp_ex_scalar(b, FP_LESS_EQUAL, lengths, t);
    p->hidden = fp_ex_select(b, ended, before.hidden, p->hidden);
    p->cell = fp_ex_select(b, ended, before.cell, p->cell);
    return fp_ex_select(b, ended, fp_ex_like(b, x, 0), p->hidden);
}

static fp_ex first_state(fp_rule *c, const layer *l, int input, int index)
{
    fp_ex state = fp_has_in(c, input) ? pick(c->b, wide_in(c, input), l->batch_first, index)
                                      : fp_ex_like(c->b, wide_in(c, X), 0);
    return fp_ex_broadcast(c->b, state, FP_SHAPE(l->batch.n, l->width.n));
}

static fp_status recurrent_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    layer l;
    int steps = 0;
    FP_TRY(read_layer(c, &l));
    FP_TRY(fp_nn_count_steps(c, l.steps.n, &steps));
    if (fp_attr_find(c->node, "clip") || flag(c, "input_forget"))
        return FP_DECLINE(c, "runtimes differ on 'clip' and 'input_forget'");
    if (!fp_dim_same(l.width, fp_in(c, R)->dims[2]))
        return FP_DECLINE(c, "attribute 'hidden_size' contradicts the weights");
    fp_ex results[3][2], outputs[FP_MAX_STEPS];
    for (int d = 0; d < l.directions.n; d++) {
        pass p = {c, d, l.width.n, first_state(c, &l, FIRST_HIDDEN, d),
                  first_state(c, &l, FIRST_CELL, d)};
        for (int i = 0; i < steps; i++) {
            int t = d == 1 || l.direction == REVERSE ? steps - 1 - i : i;
            outputs[t] = fp_ex_unsqueeze(b, step(&p, &l, t), l.batch_first);
        }
        results[0][d] = fp_ex_concat(b, outputs, steps, l.batch_first);
        results[1][d] = p.hidden;
        results[2][d] = p.cell;
    }
    for (int i = 0; i < 3; i++) {
        int axis = l.batch_first + (i == 0);
        for (int d = 0; d < l.directions.n; d++)
            results[i][d] = fp_ex_unsqueeze(b, results[i][d], axis);
        FP_TRY(fp_set_expr(c, i, fp_ex_concat(b, results[i], (int)l.directions.n, axis)));
    }
    return FP_OK;
}

#define RECURRENT(cell)                                                       \
    .kind = FP_KIND_RECURRENT, .gates = cell, .shape = fp_nn_recurrent_shape, \
    .lower = recurrent_lower

static const fp_op rows[] = {
    ROW("RNN", 7, 3, 6, RECURRENT(RNN)),
    ROW("GRU", 7, 3, 6, RECURRENT(GRU)),
    ROW("LSTM", 7, 3, 8, RECURRENT(LSTM)),
};

FP_FAMILY(fp_recurrent_ops, "", rows);
