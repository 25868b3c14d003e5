/* Carries out what choose.c has chosen. Weights take the form that their readers need, results take
 * the dtype of their node, and a cast goes wherever a reader needs the other dtype. */
#include <math.h>

#include "ops/dialect.h"
#include "passes/convert/half.h"
#include "passes/rewrite.h"
#include "recipe/build.h"

/* The forms of a weight, as a set of these. */
enum { HALVED = 1, LIMITED = 2, FORMS = 4 };

/* A weight up to this size may be stored in both precisions. */
#define SMALL_WEIGHT_BYTES (16 * FP_KIB)

typedef struct {
    fp_halving *h;
    const fp_dialect_rules *dialect;
    int node_ids;       /* of the nodes that were there before */
    bool *is_halved;    /* by value id: it was float32, and is no longer */
    fp_value **casts;   /* by value id: its latest copy in the other dtype */
    fp_value **limited; /* likewise, for a mask that the caller gives */
    fp_nodes converted_casts;
} converter;

static fp_type with_dtype(fp_type type, fp_dtype dtype)
{
    type.dtype = dtype;
    return type;
}

static void retype(const converter *c, fp_value *value, fp_dtype dtype)
{
    if (value->declared) {
        fp_type declared = with_dtype(*value->declared, dtype);
        value->declared = FP_COPY(c->h->model->arena, &declared, 1);
    }
    if (!c->dialect->records_types) /* the writer would copy its record */
        value->origin = NULL;
    value->type.dtype = dtype;
    value->constant = NULL;
    fp_value_touch(value);
}

/* A value of the same type and place, in no list yet. */
static fp_value *twin_of(const fp_value *value, const char *role)
{
    fp_value *twin = fp_value_new(value->graph, fp_derived_name(value, role));
    twin->type = value->type;
    twin->declared = value->declared;
    const fp_traits *traits = value->traits;
    fp_value_set_traits(twin, &(fp_traits){traits->given, traits->layout, traits->device});
    return twin;
}

/* Weights. */

static fp_weight in_form(const converter *c, const fp_weight *weight, unsigned form)
{
    fp_builder b = {c->h->model->arena, .node = -1};
    fp_ex x = weight->data;
    if (form & LIMITED)
        x = fp_ex_scalar(&b, FP_MIN, fp_ex_scalar(&b, FP_MAX, x, -FP_MASK_SIZE), FP_MASK_SIZE);
    if (form & HALVED)
        x = fp_ex_cast(&b, x, c->h->half);
    return (fp_weight){x,
                       fp_expr_bytes(x),
                       .is_absent = weight->is_absent,
                       .is_bound = !fp_weight_is_folded(weight),
                       .maker = weight->maker,
                       .role = weight->role,
                       .name = weight->name};
}

static bool overflows(converter *c, const fp_expr *data)
{
    double limit = fp_overflow_size(c->h->half);
    fp_extremes extremes = fp_extremes_within(&c->h->extremes, data, limit);
    return fp_largest_size(extremes) >= limit;
}

static bool takes_halves(const converter *c, const fp_use *use);

/* Calls `visit` on each input of a subgraph that stands for this operand. False if there is none,
 * or if `visit` is. */
static bool each_port(const converter *c, const fp_use *use,
                      bool (*visit)(const converter *c, fp_value *port))
{
    int (*operand_for)(const fp_graph *, int) = c->h->rules->operand_for;
    bool has_port = false;
    const fp_graph *body;
    for (int i = 0; operand_for && (body = fp_node_subgraph(use->node, i)); i++)
        for (size_t k = 0; k < body->inputs.count; k++) {
            if (operand_for(body, (int)k) != fp_use_place(use))
                continue;
            if (!c->h->weights[body->inputs.items[k]->id] || !visit(c, body->inputs.items[k]))
                return false;
            has_port = true;
        }
    return has_port;
}

static bool all_take_halves(const converter *c, fp_value *port)
{
    FP_EACH_USE (use, port)
        if (!takes_halves(c, use))
            return false;
    return !port->is_output;
}

static bool takes_halves(const converter *c, const fp_use *use)
{
    const fp_node_choice *choice = &c->h->nodes[use->node->id];
    if (fp_node_subgraph(use->node, 0))
        return each_port(c, use, all_take_halves);
    return !choice->is_wide && !fp_stays_float(choice, fp_use_place(use));
}

static bool halve_port(const converter *c, fp_value *port)
{
    c->is_halved[port->id] = true;
    retype(c, port, c->h->half);
    FP_EACH_USE (use, port)
        each_port(c, use, halve_port);
    return true;
}

static unsigned form_for(converter *c, const fp_use *use)
{
    const fp_node_choice *choice = &c->h->nodes[use->node->id];
    const fp_expr *data = use->value->weight->data;
    bool is_large = fp_expr_bytes(data) > SMALL_WEIGHT_BYTES;
    bool is_halved = takes_halves(c, use) || (choice->widens_weights && is_large);
    return (is_halved ? HALVED : 0) | (choice->limits_masks && overflows(c, data) ? LIMITED : 0);
}

static void give_form(converter *c, fp_value *value, const fp_weight *weight, unsigned form)
{
    fp_weight new = in_form(c, weight, form);
    if (!value->weight) /* a second form takes no name in the module */
        new = (fp_weight){new.data, new.size_bytes, .is_absent = new.is_absent, .is_bound = true};
    fp_value_set_weight(value, FP_COPY(c->h->model->arena, &new, 1));
    retype(c, value, new.data->dtype);
    c->is_halved[value->id] = form & HALVED;
    c->h->conversion->converted++;
}

static void convert_weight(converter *c, fp_value *value)
{
    const fp_weight *weight = value->weight;
    unsigned wanted = value->is_output; /* a bit for each form */
    FP_EACH_USE (use, value)
        wanted |= 1U << form_for(c, use);
    if (!wanted && !overflows(c, weight->data))
        wanted = 1U << HALVED;
    if (wanted & 1 && fp_expr_bytes(weight->data) > SMALL_WEIGHT_BYTES)
        wanted &= ~(1U << HALVED); /* it is cast at run time */
    if (wanted <= 1)
        return;
    unsigned first = (unsigned)__builtin_ctz(wanted);
    fp_value *forms[FORMS] = {0};
    for (unsigned form = first + 1; form < FORMS; form++)
        if (wanted >> form & 1) {
            forms[form] = twin_of(value, form & LIMITED ? "mask" : fp_dtype_name(c->h->half));
            give_form(c, forms[form], weight, form);
        }
    for (fp_use *use = value->uses, *next; use; use = next) {
        next = use->next;
        unsigned form = form_for(c, use);
        if (form == HALVED && wanted >> form & 1)
            each_port(c, use, halve_port);
        if (forms[form])
            fp_node_set_input(use->node, fp_use_place(use), forms[form]);
    }
    if (first)
        give_form(c, value, weight, first);
}

/* Nodes. */

static void convert_attributes(converter *c, fp_node *node, const fp_node_choice *choice)
{
    fp_arena *arena = c->h->model->arena;
    for (int i = 0; i < node->attr_count; i++) {
        fp_attr attr = node->attrs[i];
        if (!c->h->rules->is_operand(&attr))
            continue;
        double number = fp_attr_float(node, attr.name, 0);
        const fp_expr *data = attr.kind == FP_ATTR_TENSOR ? attr.tensor->weight->data : NULL;
        if (data && data->dtype == FP_F32) {
            unsigned form = (choice->is_wide ? 0 : HALVED) |
                            (choice->limits_masks && overflows(c, data) ? LIMITED : 0);
            fp_weight weight = in_form(c, attr.tensor->weight, form);
            fp_type type = with_dtype(*attr.tensor->declared, weight.data->dtype);
            fp_value *tensor = fp_value_apart(arena, type, FP_COPY(arena, &weight, 1));
            fp_node_set_attr(node, (fp_attr){attr.name, attr.kind, .tensor = tensor});
        } else if (choice->limits_masks && isfinite(number) &&
                   fabs(number) >= fp_overflow_size(c->h->half)) {
            fp_node_set_attr(
                node, (fp_attr){attr.name, FP_ATTR_FLOAT, .real = copysign(FP_MASK_SIZE, number)});
        }
    }
}

static fp_node *cast_before(converter *c, fp_node *at, fp_value *x, fp_dtype dtype)
{
    return c->dialect->build(at, &(fp_meaning){FP_KIND_CAST, x, .result.dtype = dtype});
}

/* May the node read a copy of `x` that was made for an earlier one? */
static bool can_reuse(const fp_value *copy, const fp_value *x, const fp_node *node)
{
    const fp_graph *graph = node->graph;
    while (copy && graph != copy->graph && graph->owner)
        graph = graph->owner->graph;
    return copy && graph == copy->graph && !x->is_mutable;
}

static void cast_input(converter *c, fp_node *node, int index, fp_dtype dtype)
{
    fp_value *x = fp_node_input(node, index), **cast = &c->casts[x->id];
    if (!can_reuse(*cast, x, node)) {
        *cast = fp_value_new(node->graph, fp_derived_name(x, fp_dtype_name(dtype)));
        (*cast)->type = with_dtype(x->type, dtype);
        fp_node_set_output(cast_before(c, node, x, dtype), 0, *cast);
    }
    fp_node_set_input(node, index, *cast);
}

static void limit_given_mask(converter *c, fp_node *node, int index)
{
    fp_value *x = fp_node_input(node, index), **limited = &c->limited[x->id];
    if (!can_reuse(*limited, x, node)) {
        *limited = fp_value_new(node->graph, fp_derived_name(x, "finite"));
        (*limited)->type = x->type;
        fp_node_set_output(c->h->rules->build_floor(node, x, -FP_MASK_SIZE), 0, *limited);
    }
    fp_node_set_input(node, index, *limited);
}

/* The value stays float32, with its name, and is now a cast of what its node gives. */
static void cast_result(converter *c, fp_node *node, int index, bool is_for_readers)
{
    fp_value *result = node->outputs[index];
    fp_value *inner = twin_of(result, fp_dtype_name(c->h->half));
    fp_node_set_output(node, index, inner);
    retype(c, inner, c->h->half);
    c->is_halved[inner->id] = true;
    inner->is_mutable = result->is_mutable && !is_for_readers;
    while (!is_for_readers && result->uses)
        fp_node_set_input(result->uses->node, fp_use_place(result->uses), inner);
    fp_node *cast = cast_before(c, node, inner, FP_F32);
    fp_node_move(cast, node->graph, inner->is_mutable ? NULL : node->next);
    fp_node_set_output(cast, 0, result);
    if (!result->is_mutable)
        c->casts[inner->id] = result;
}

static void convert_results(converter *c, fp_node *node)
{
    const fp_halving *h = c->h;
    for (int i = 0; i < node->output_count; i++) {
        fp_value *result = node->outputs[i];
        if (!fp_is_float32(result))
            continue;
        bool must_be_wide = result->is_mutable && h->is_storage_wide[h->storages.of[result->id]];
        if (must_be_wide || result->is_output) {
            cast_result(c, node, i, must_be_wide);
        } else {
            retype(c, result, h->half);
            c->is_halved[result->id] = true;
        }
    }
}

/* A cast from the half type to itself goes: onnxruntime cannot load a model with one. */
static void drop_if_idle(converter *c, fp_node *cast)
{
    fp_value *x = fp_node_input(cast, 0), *result = fp_node_output(cast, 0);
    if (!x || !result || result->type.dtype != x->type.dtype || x->is_mutable ||
        result->is_mutable || fp_node_has(cast, FP_SETS_MORE) || !fp_strides_agree(x, result) ||
        (result->is_output && c->dialect->has_strides))
        return;
    if (result->is_output)
        fp_node_set_output(c->dialect->build(cast, &(fp_meaning){FP_KIND_IDENTITY, x}), 0, result);
    else
        fp_value_forward(result, x);
    fp_node_remove(cast);
}

static void convert_node(converter *c, fp_node *node)
{
    fp_halving *h = c->h;
    fp_node_choice *choice = &h->nodes[node->id];
    fp_op_kind kind = fp_node_kind(node);
    const fp_value *first = fp_node_input(node, 0);
    if ((kind == FP_KIND_MEASURE || kind == FP_KIND_ASSERT) && first)
        choice->is_wide = !c->is_halved[first->id];
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *x = node->inputs[i].value;
        if (!x || (!fp_is_float32(x) && !c->is_halved[x->id]))
            continue;
        bool wants_half = takes_halves(c, &node->inputs[i]);
        if (fp_node_subgraph(node, 0)) /* its graphs take what the weight has become */
            wants_half &= c->is_halved[x->id];
        if (wants_half && x == choice->given_mask)
            limit_given_mask(c, node, i);
        if (wants_half != c->is_halved[x->id])
            cast_input(c, node, i, wants_half ? h->half : FP_F32);
    }
    if (!choice->is_wide || choice->limits_masks)
        convert_attributes(c, node, choice);
    if (choice->is_wide)
        return;
    h->rules->retype(node, h->half);
    convert_results(c, node);
    node->is_stale = true;
    h->conversion->converted++;
    if (kind == FP_KIND_CAST)
        FP_PUSH(h->arena, c->converted_casts, node);
}

static void convert_graph(converter *c, fp_graph *graph)
{
    FP_EACH_NODE (node, graph) {
        if (node->id >= c->node_ids)
            continue;
        convert_node(c, node);
        fp_graph *inner;
        for (int i = 0; (inner = fp_node_subgraph(node, i)); i++)
            convert_graph(c, inner);
    }
}

/* A weight may gain a value for each other form, and a result one. An input may gain a limit,
 * a node that applies it, and a cast. */
static int most_values(const fp_model *model, const fp_graphs *graphs)
{
    int count = FORMS * model->value_ids;
    FP_EACH (graph, *graphs)
        FP_EACH_NODE (node, *graph)
            count += 3 * node->input_count;
    return count;
}

fp_status fp_convert_to_half(fp_model *model, fp_dtype half, bool on_card,
                             fp_conversion *conversion, fp_error *err)
{
    const fp_dialect_rules *dialect = fp_rules_of(model);
    const fp_precision_rules *rules = dialect->precision;
    const char *obstacle = rules->lacks ? rules->lacks(model, half) : NULL;
    if (obstacle)
        return fp_fail(err, FP_UNSUPPORTED, "--half: %s", obstacle);
    conversion->caveat = rules->caveat ? rules->caveat(half, on_card) : NULL;
    fp_arena *arena = fp_arena_child(model->arena);
    fp_halving h = {arena,
                    model,
                    rules,
                    half,
                    on_card,
                    conversion,
                    {arena, fp_map_new(arena), conversion->trusts_weights},
                    fp_find_storages(arena, model)};
    fp_choose_precisions(&h);

    fp_graphs graphs = {0};
    fp_graph_collect(arena, model->graph, &graphs);
    int values = most_values(model, &graphs);
    converter c = {&h,
                   dialect,
                   model->node_ids,
                   FP_NEW(arena, bool, values),
                   FP_NEW(arena, fp_value *, values),
                   FP_NEW(arena, fp_value *, values)};
    FP_EACH (graph, graphs)
        for (size_t i = 0, count = (*graph)->weights.count; i < count; i++)
            if (fp_is_plain_weight((*graph)->weights.items[i]))
                convert_weight(&c, (*graph)->weights.items[i]);
    convert_graph(&c, model->graph);
    FP_EACH (cast, c.converted_casts)
        drop_if_idle(&c, *cast);
    fp_arena_free(arena);
    return FP_OK;
}
