/* Chooses the nodes that stay in float32, from the graph and its weights alone.
 *
 * One sweep backwards finds what each value is used for: as a mask, or where its last digits count.
 * One forwards finds what each holds, and keeps a node wide while its operands may not fit. Then
 * tensors that are written in place take one dtype with all their views. */
#include <math.h>

#include "ops/kinds/meaning.h"
#include "passes/convert/half.h"

/* What a float32 value holds. A later one outranks an earlier one. */
typedef enum {
    CONSTANT,   /* made of weights and fills alone */
    ACTIVATION, /* of modest size, as far as can be told */
    COUNT,      /* made of integers, as positions are. It is wide until it meets an activation */
    STATISTIC,  /* a sum of squares or the like. The node that applies it is wide too */
    LARGE,      /* made of a constant that overflows. It is wide until something bounds it */
} content;

typedef struct {
    content holds;
    bool is_wide;
    bool is_exact;                       /* a reader needs all its digits */
    bool reaches_softmax, has_other_use; /* through nodes that a mask may pass */
    bool holds_mask;                     /* whose size has been limited */
    bool is_given; /* it is an input of the model, or was only moved from one */
} value_facts;

typedef struct {
    fp_halving *h;
    value_facts *values; /* by id */
    fp_nodes order;      /* each after the nodes of its subgraphs */
} chooser;

static content higher(content a, content b)
{
    return a > b ? a : b;
}

/* Values that share a written storage share their facts. */
static value_facts *facts_of(const chooser *c, const fp_value *value)
{
    return &c->values[value->is_mutable && c->h->storages.of ? c->h->storages.of[value->id]
                                                             : value->id];
}

static fp_node_choice *choice_of(const chooser *c, const fp_node *node)
{
    return &c->h->nodes[node->id];
}

static fp_response response_of(const chooser *c, const fp_node *node)
{
    return choice_of(c, node)->precision.response;
}

static bool only_chooses(const chooser *c, const fp_node *node)
{
    fp_op_kind kind = fp_node_kind(node);
    return fp_kind_moves_elements(kind) || kind == FP_KIND_SCATTER || kind == FP_KIND_SORT ||
           response_of(c, node) == FP_CHOOSES;
}

/* Does it mix many elements with weights, or with each other? An outer product does not. */
static bool is_layer(const fp_node *node)
{
    enum { FEW = 4 }; /* as many as coordinates have */
    fp_op_kind kind = fp_node_kind(node);
    fp_meaning m;
    if (kind != FP_KIND_PRODUCT)
        return kind > FP_KIND_PRODUCT && kind <= FP_KIND_SOFTMAX;
    if (!fp_node_meaning(node, &m) || m.x->type.rank < 1 + m.product.transposes_x) {
        for (int i = 0; i < node->input_count; i++)
            if (fp_is_single(node->inputs[i].value) && node->inputs[i].value->type.rank == 1 &&
                node->input_count == 2)
                return false;
        return true;
    }
    fp_dim inner = m.x->type.dims[m.x->type.rank - 1 - m.product.transposes_x];
    return !fp_dim_is_static(inner) || inner.n > FEW;
}

/* Backwards. */

/* Attention takes its mask after its query, key and value. */
static bool takes_mask(const fp_node *node, int input)
{
    fp_op_kind kind = fp_node_kind(node);
    return kind == FP_KIND_SOFTMAX || (kind == FP_KIND_ATTENTION && input == 3);
}

static bool passes_masks(const chooser *c, const fp_node *node, int input)
{
    fp_op_kind kind = fp_node_kind(node);
    fp_meaning m;
    if (kind == FP_KIND_PRODUCT)
        return fp_node_meaning(node, &m) && m.bias == fp_node_input(node, input);
    return only_chooses(c, node) || kind == FP_KIND_FILL ||
           (fp_kind_is_elementwise(kind) && response_of(c, node) == FP_PLAIN);
}

static bool reads_only_type(const fp_node *node, int input)
{
    fp_op_kind kind = fp_node_kind(node);
    return kind == FP_KIND_MEASURE || kind == FP_KIND_ASSERT ||
           (kind == FP_KIND_CAST && input > 0) || (kind == FP_KIND_FILL && input == 0);
}

static value_facts uses_of_results(const chooser *c, const fp_node *node)
{
    value_facts all = {0};
    for (int i = 0; i < node->output_count; i++) {
        const value_facts *facts = node->outputs[i] ? facts_of(c, node->outputs[i]) : &all;
        all.is_exact |= facts->is_exact;
        all.reaches_softmax |= facts->reaches_softmax;
        all.has_other_use |= facts->has_other_use;
    }
    return all;
}

static bool needs_digits(const chooser *c, const fp_node *node, bool is_result_exact)
{
    fp_op_kind kind = fp_node_kind(node);
    const fp_value *result = fp_node_output(node, 0);
    if (kind == FP_KIND_CAST && result && fp_dtype_is_integer(result->type.dtype))
        return true;
    return response_of(c, node) == FP_STEPS || kind == FP_KIND_RANGE ||
           (is_result_exact && !is_layer(node));
}

static void trace_uses(chooser *c, const fp_graph *graph)
{
    const fp_node *owner = graph->owner;
    bool is_returned = owner && fp_node_kind(owner) != FP_KIND_LOOP &&
                       graph->outputs.count == (size_t)owner->output_count;
    for (size_t i = 0; i < graph->outputs.count; i++) {
        value_facts *inner = facts_of(c, graph->outputs.items[i]);
        const value_facts *outer =
            is_returned && owner->outputs[i] ? facts_of(c, owner->outputs[i]) : NULL;
        inner->is_exact |= outer && outer->is_exact;
        inner->reaches_softmax |= outer && outer->reaches_softmax;
        inner->has_other_use |= !outer || outer->has_other_use;
    }
    for (const fp_node *node = graph->last; node; node = node->prev) {
        fp_node_choice *choice = choice_of(c, node);
        if (node->op)
            choice->precision = c->h->rules->of(node, c->h->half, c->h->on_card);
        const fp_graph *inner;
        for (int i = 0; (inner = fp_node_subgraph(node, i)); i++)
            trace_uses(c, inner);
        fp_op_kind kind = fp_node_kind(node);
        value_facts results = uses_of_results(c, node);
        choice->is_wide = needs_digits(c, node, results.is_exact);
        for (int i = 0; i < node->input_count; i++) {
            if (!fp_is_single(node->inputs[i].value) || reads_only_type(node, i))
                continue;
            value_facts *facts = facts_of(c, node->inputs[i].value);
            facts->is_exact |= choice->is_wide || fp_stays_float(choice, i);
            if (takes_mask(node, i)) {
                facts->reaches_softmax = true;
            } else if (kind != FP_KIND_COMPARE) {
                bool passes = passes_masks(c, node, i);
                facts->reaches_softmax |= passes && results.reaches_softmax;
                facts->has_other_use |= !passes || results.has_other_use;
            }
        }
    }
}

/* Forwards. */

/* What a node's float32 operands have between them. */
typedef struct {
    int count;
    content holds;
    bool has_activation, has_narrow, has_wide, holds_mask, is_given;
} operand_facts;

static operand_facts survey(const chooser *c, const fp_node *node)
{
    operand_facts all = {0};
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *value = node->inputs[i].value;
        if (!fp_is_single(value) || fp_stays_float(choice_of(c, node), i) ||
            (reads_only_type(node, i) && fp_node_kind(node) != FP_KIND_FILL))
            continue;
        const value_facts *facts = facts_of(c, value);
        all.count++;
        all.holds = higher(all.holds, facts->holds);
        all.has_activation |= facts->holds == ACTIVATION;
        all.has_narrow |= facts->holds != CONSTANT && !facts->is_wide;
        all.has_wide |= facts->holds != CONSTANT && facts->is_wide;
        all.is_given |= facts->is_given;
        all.holds_mask |= facts->holds_mask;
    }
    return all;
}

static void except(chooser *c, const fp_node *node, bool overflows, const char *reason)
{
    choice_of(c, node)->is_wide = true;
    FP_PUSH(c->h->model->arena, c->h->conversion->exceptions,
            (fp_exception){node, reason, overflows});
}

/* Is there a dtype among its operands or results that would not mix with a half as it does with
 * float32? */
static bool has_odd_type(const fp_node *node)
{
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        const fp_value *value =
            i < node->input_count ? node->inputs[i].value : node->outputs[i - node->input_count];
        if (!value || value->type.kind == FP_SCALAR)
            continue;
        fp_dtype dtype = value->type.dtype;
        bool is_plain = dtype == FP_F32 || dtype == FP_BOOL || fp_dtype_is_integer(dtype);
        if (value->type.kind != FP_TENSOR || value->type.is_optional || !dtype ||
            (!is_plain && (fp_node_kind(node) != FP_KIND_CAST || value->is_mutable)))
            return true;
    }
    return false;
}

static bool reads_dequantized(const fp_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].value &&
            fp_node_kind(node->inputs[i].value->producer) == FP_KIND_DEQUANTIZE)
            return true;
    return false;
}

/* The nodes of an FX branch or loop are all pinned, against folding alone. */
static bool is_kept(const fp_node *node)
{
    for (const fp_node *owner = node->graph->owner; owner && node->why_pinned;
         owner = owner->graph->owner)
        if (fp_node_kind(owner) != FP_KIND_BLOCK)
            return false;
    return node->is_pinned;
}

/* Must it stay exactly as it is, with all that is in it? */
static bool is_fixed(const chooser *c, const fp_node *node)
{
    fp_op_kind kind = fp_node_kind(node);
    if (fp_node_subgraph(node, 0))
        return !node->op || is_kept(node) ||
               (kind == FP_KIND_BLOCK && !choice_of(c, node)->precision.has_kernel);
    return !node->op || is_kept(node) || has_odd_type(node) || reads_dequantized(node) ||
           kind == FP_KIND_QUANTIZE || kind == FP_KIND_DEQUANTIZE;
}

/* Judges one constant that the node computes with. `name` is NULL for an attribute. */
static content judge_constant(chooser *c, const fp_node *node, fp_extent extent, int64_t count,
                              const char *name, bool may_be_mask)
{
    static const double surely_a_mask = 1e8;
    fp_halving *h = c->h;
    double size = fp_extent_size(extent), limit = fp_overflow_size(h->half);
    fp_op_kind kind = fp_node_kind(node);
    if (size < limit) {
        /* A lone number may be an epsilon. Among others, a small one matters only as a factor. */
        bool matters = count == 1 || kind == FP_KIND_MUL || kind == FP_KIND_DIV;
        return h->half == FP_F16 && size > 0 && size < 0x1p-14 && matters && !is_layer(node)
                   ? STATISTIC
                   : CONSTANT;
    }
    if (may_be_mask && kind != FP_KIND_DIV &&
        (extent.highest < limit || (count == 1 && size >= surely_a_mask))) {
        choice_of(c, node)->limits_masks = true;
        return CONSTANT;
    }
    const char *what = name ? fp_format(h->arena, "its weight '%.200s'", name) : "a number in it";
    except(c, node, count > 1,
           fp_format(h->model->arena, "%s reaches %g, and would overflow %s", what, size,
                     fp_dtype_name(h->half)));
    return kind == FP_KIND_ACTIVATION ? COUNT : LARGE; /* there it is only a limit */
}

/* Could this operand, or an attribute if `input` is negative, be nothing but a mask? */
static bool may_be_mask(const chooser *c, const fp_node *node, int input, const operand_facts *in)
{
    value_facts results = uses_of_results(c, node);
    if (fp_node_kind(node) == FP_KIND_COMPARE) /* with the number that a mask was made of */
        return in->holds_mask;
    if (input >= 0 && takes_mask(node, input))
        return true;
    return results.reaches_softmax && !results.has_other_use &&
           (input < 0 ? !is_layer(node) : passes_masks(c, node, input));
}

static content judge_data(chooser *c, const fp_node *node, const fp_expr *data, const char *name,
                          bool may_be_mask)
{
    if (!data || data->dtype != FP_F32)
        return CONSTANT;
    fp_extent extent = fp_extent_within(&c->h->extents, data, fp_overflow_size(c->h->half));
    return judge_constant(c, node, extent, fp_expr_count(data), name, may_be_mask);
}

static content judge_input(chooser *c, const fp_node *node, int index, const operand_facts *in)
{
    fp_node_choice *choice = choice_of(c, node);
    const fp_value *value = node->inputs[index].value;
    if (!fp_is_single(value) || fp_stays_float(choice, index) || reads_only_type(node, index))
        return CONSTANT;
    fp_op_kind kind = fp_node_kind(node);
    bool is_mask = may_be_mask(c, node, index, in);
    if (is_mask && facts_of(c, value)->is_given &&
        (kind == FP_KIND_ADD || kind >= FP_KIND_PRODUCT) && kind != FP_KIND_SOFTMAX)
        choice->given_mask = value;
    const fp_value *weight = c->h->weights[value->id] ? c->h->weights[value->id] : value;
    return judge_data(c, node, weight->weight ? weight->weight->data : NULL, weight->name,
                      is_mask && fp_is_plain_weight(value));
}

static content judge_attribute(chooser *c, const fp_node *node, const fp_attr *attr, bool is_mask)
{
    double number = fp_attr_float(node, attr->name, 0);
    if (!c->h->rules->is_operand(attr) || !isfinite(number))
        return CONSTANT;
    if (attr->kind == FP_ATTR_TENSOR)
        return judge_data(c, node, attr->tensor->weight->data, NULL, is_mask);
    return judge_constant(c, node, (fp_extent){fmin(number, 0), fmax(number, 0)}, 1, NULL, is_mask);
}

/* What the node's results must be taken to hold, for the sake of its constants. */
static content judge_constants(chooser *c, const fp_node *node, const operand_facts *in)
{
    content worst = CONSTANT;
    for (int i = 0; i < node->input_count; i++)
        worst = higher(worst, judge_input(c, node, i, in));
    for (int i = 0; i < node->attr_count; i++)
        worst =
            higher(worst, judge_attribute(c, node, &node->attrs[i], may_be_mask(c, node, -1, in)));
    return worst;
}

/* Is it read by a node of that kind, but for casts and changes of shape on the way? */
static bool leads_to(const fp_value *value, fp_op_kind kind, int depth)
{
    FP_EACH_USE (use, value) {
        fp_op_kind found = fp_node_kind(use->node);
        bool passes = found == FP_KIND_CAST || found == FP_KIND_RESHAPE || found == FP_KIND_EXPAND;
        if (found == kind || (passes && depth > 0 && fp_node_output(use->node, 0) &&
                              leads_to(use->node->outputs[0], kind, depth - 1)))
            return true;
    }
    return false;
}

static bool begins_statistic(const chooser *c, const fp_node *node)
{
    enum { DEPTH = 3 };
    fp_op_kind kind = fp_node_kind(node);
    fp_response response = response_of(c, node);
    const fp_value *result = fp_node_output(node, 0);
    if (!fp_is_single(result))
        return false;
    if (response == FP_SQUARES || kind == FP_KIND_POW ||
        (kind == FP_KIND_MUL && fp_node_input(node, 0) == fp_node_input(node, 1)))
        return leads_to(result, FP_KIND_REDUCE, DEPTH) || leads_to(result, FP_KIND_POOL, DEPTH);
    if (response == FP_AVERAGES)
        return leads_to(result, FP_KIND_SUB, DEPTH);
    return response == FP_GROWS || kind == FP_KIND_SCAN;
}

static bool bounds(const chooser *c, const fp_node *node)
{
    fp_op_kind kind = fp_node_kind(node);
    return response_of(c, node) == FP_BOUNDS ||
           (kind >= FP_KIND_ATTENTION && kind <= FP_KIND_SOFTMAX);
}

/* What a node with no float32 operand makes. */
static content content_from_nothing(const fp_node *node)
{
    fp_op_kind kind = fp_node_kind(node);
    const fp_value *x = fp_node_input(node, 0);
    bool is_constant =
        kind == FP_KIND_FILL || kind == FP_KIND_CONSTANT ||
        (kind == FP_KIND_CAST && x && x->constant && fp_dtype_bits(x->type.dtype) <= 16);
    return is_constant ? CONSTANT : COUNT;
}

/* A lookup in a table, and a layer, make activations even of constants. */
static bool reads_at_run_time(const fp_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *value = node->inputs[i].value;
        if (value && !fp_is_single(value) && value->type.kind == FP_TENSOR && !value->constant &&
            !value->elements)
            return true;
    }
    return false;
}

static bool is_returned(const fp_node *node)
{
    const fp_value *result = fp_node_output(node, 0);
    return result && result->is_output;
}

/* Decides for a node without subgraphs, and returns what its results hold. */
static content choose_for(chooser *c, const fp_node *node, const operand_facts *in)
{
    fp_node_choice *choice = choice_of(c, node);
    content holds = in->count ? in->holds : content_from_nothing(node);
    if (holds == CONSTANT && in->count && reads_at_run_time(node))
        holds = ACTIVATION;
    if (holds == LARGE) {
        choice->is_wide = choice->widens_weights = true;
        return bounds(c, node) ? ACTIVATION : LARGE;
    }
    if (holds >= COUNT && !is_layer(node)) {
        choice->is_wide |= holds == STATISTIC || !in->has_activation;
        if (!in->has_activation && !(holds == STATISTIC && bounds(c, node)))
            return holds;
    }
    if (begins_statistic(c, node)) {
        choice->is_wide = true;
        return STATISTIC;
    }
    /* Nothing is gained by rounding what is only moved or compared, least of all a cache. */
    bool computes = !only_chooses(c, node) && fp_is_single(fp_node_output(node, 0));
    if (!computes && in->has_wide && (!in->has_narrow || is_returned(node)))
        choice->is_wide = true;
    return holds == CONSTANT ? CONSTANT : ACTIVATION;
}

static void set_results(chooser *c, const fp_node *node, content holds, const operand_facts *in)
{
    const fp_node_choice *choice = choice_of(c, node);
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        value_facts *facts = facts_of(c, node->outputs[i]);
        facts->holds = higher(facts->holds, holds);
        facts->is_wide |= choice->is_wide;
        facts->holds_mask |= (choice->limits_masks || in->holds_mask) && !is_layer(node);
        facts->is_given |= in->is_given && choice->is_wide && only_chooses(c, node);
    }
}

static bool touches_singles(const fp_node *node)
{
    bool found = false;
    for (int i = 0; i < node->input_count; i++)
        found |= fp_is_single(node->inputs[i].value);
    for (int i = 0; i < node->output_count; i++)
        found |= fp_is_single(node->outputs[i]);
    return found;
}

static void choose_in(chooser *c, const fp_graph *graph, bool is_all_fixed);

/* What passes into and out of a subgraph stays wide, as a model's inputs and outputs do. */
static content choose_around(chooser *c, const fp_node *node, content handed, bool is_all_fixed)
{
    fp_halving *h = c->h;
    content holds = ACTIVATION;
    choice_of(c, node)->is_wide = true;
    const fp_graph *body;
    for (int i = 0; (body = fp_node_subgraph(node, i)); i++) {
        for (size_t k = 0; k < body->inputs.count; k++) {
            int place = h->rules->operand_for ? h->rules->operand_for(body, (int)k) : -1;
            const fp_value *operand = place < 0 ? NULL : fp_node_input(node, place);
            const fp_value *input = body->inputs.items[k];
            if (operand && !input->is_mutable)
                h->weights[input->id] =
                    fp_is_plain_weight(operand) ? operand : h->weights[operand->id];
            facts_of(c, input)->holds = handed == LARGE ? LARGE : CONSTANT;
        }
        choose_in(c, body, is_all_fixed);
        FP_EACH (output, body->outputs)
            holds = facts_of(c, *output)->holds == LARGE ? LARGE : holds;
    }
    return holds;
}

/* A layer's weights are worth storing in half precision even so. */
static void widen_for_lack_of_kernel(chooser *c, const fp_node *node)
{
    fp_node_choice *choice = choice_of(c, node);
    fp_op_kind kind = fp_node_kind(node);
    choice->is_wide = true;
    choice->widens_weights = kind == FP_KIND_PRODUCT || kind == FP_KIND_CONV ||
                             kind == FP_KIND_RECURRENT || fp_kind_moves_elements(kind);
    if (choice->widens_weights && is_layer(node))
        except(c, node, false,
               fp_format(c->h->model->arena, "its opset or its runtime has no %s form of it",
                         fp_dtype_name(c->h->half)));
}

/* The same as choose_for, with all else that may keep the node wide. */
static content choose_node(chooser *c, const fp_node *node, const operand_facts *in, bool is_fixed)
{
    fp_node_choice *choice = choice_of(c, node);
    content holds = in->holds == LARGE ? LARGE : ACTIVATION;
    if (is_fixed) {
        choice->is_wide = true;
        return holds;
    }
    content of_constants = judge_constants(c, node, in);
    holds = choose_for(c, node, in);
    if (of_constants != CONSTANT) {
        choice->is_wide = true;
        choice->widens_weights = false;
        return bounds(c, node) || of_constants == COUNT ? holds : higher(holds, of_constants);
    }
    if (!choice->is_wide && !choice->precision.has_kernel)
        widen_for_lack_of_kernel(c, node);
    return holds;
}

static void choose_in(chooser *c, const fp_graph *graph, bool is_all_fixed)
{
    FP_EACH (input, graph->inputs) {
        value_facts *facts = facts_of(c, *input);
        facts->is_wide = true;
        facts->is_given = !graph->owner;
        if (!c->h->weights[(*input)->id])
            facts->holds = higher(facts->holds, ACTIVATION);
    }
    FP_EACH (weight, graph->weights)
        if (!fp_is_plain_weight(*weight))
            *facts_of(c, *weight) = (value_facts){ACTIVATION, .is_wide = true};
    FP_EACH_NODE (node, graph) {
        operand_facts in = survey(c, node);
        bool stays = is_all_fixed || is_fixed(c, node);
        content holds = fp_node_subgraph(node, 0)
                            ? choose_around(c, node, in.holds, stays)
                            : choose_node(c, node, &in, stays || !touches_singles(node));
        set_results(c, node, holds, &in);
        FP_PUSH(c->h->arena, c->order, node);
    }
}

/* Afterwards. */

static bool has_narrow_reader(const chooser *c, const fp_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        for (const fp_use *use = node->outputs[i] ? node->outputs[i]->uses : NULL; use;
             use = use->next) {
            const fp_node_choice *reader = choice_of(c, use->node);
            if (!reader->is_wide || reader->widens_weights || node->outputs[i]->is_mutable)
                return true;
        }
    return false;
}

/* A constant that is made at run time for wide nodes alone is made wide. */
static void widen_constants(chooser *c)
{
    for (size_t i = c->order.count; i-- > 0;) {
        const fp_node *node = c->order.items[i];
        const fp_value *result = fp_node_output(node, 0);
        if (fp_is_single(result) && facts_of(c, result)->holds == CONSTANT &&
            !has_narrow_reader(c, node))
            choice_of(c, node)->is_wide = true;
    }
}

/* The written storage that a node changes or views through this input, or -1. A cast there would
 * send the write to a copy. */
static int storage_through(const chooser *c, const fp_node *node, int input)
{
    const fp_value *value = fp_node_input(node, input);
    if (!fp_is_single(value) || !value->is_mutable || fp_stays_float(choice_of(c, node), input))
        return -1;
    bool is_tied = fp_node_writes(node, input) || fp_node_subgraph(node, 0) ||
                   fp_node_may_alias(node, input, node->flags & FP_VIEW_OF_EACH ? input : 0);
    return is_tied ? c->h->storages.of[value->id] : -1;
}

static void settle_storages(chooser *c)
{
    fp_halving *h = c->h;
    FP_EACH (node, c->order) {
        fp_node_choice *choice = choice_of(c, *node);
        for (int i = 1; i < (*node)->input_count; i++)
            choice->is_wide |= storage_through(c, *node, i) >= 0;
        for (int i = 0; i < (*node)->input_count; i++) {
            const fp_value *value = (*node)->inputs[i].value;
            if (storage_through(c, *node, i) >= 0)
                h->is_storage_wide[h->storages.of[value->id]] |= choice->is_wide;
        }
    }
    for (int storage = 0; storage < h->model->value_ids; storage++)
        h->is_storage_wide[storage] |= c->values[storage].is_wide;
    FP_EACH (node, c->order) {
        int storage = storage_through(c, *node, 0);
        choice_of(c, *node)->is_wide |= storage >= 0 && h->is_storage_wide[storage];
    }
}

void fp_choose_precisions(fp_halving *h)
{
    fp_model *model = h->model;
    chooser c = {h, FP_NEW(h->arena, value_facts, model->value_ids)};
    h->nodes = FP_NEW(h->arena, fp_node_choice, model->node_ids);
    h->is_storage_wide = FP_NEW(h->arena, bool, model->value_ids);
    h->weights = FP_NEW(h->arena, const fp_value *, model->value_ids);
    trace_uses(&c, model->graph);
    choose_in(&c, model->graph, false);
    widen_constants(&c);
    if (h->storages.of)
        settle_storages(&c);
}
