/* Plans a run: builds the program, orders it, finds lifetimes and offsets, and gives a verdict. */
#include "planner/run/run.h"

#include "planner/order/order.h"
#include "planner/pack/pack.h"
#include "planner/run/program.h"

/* Returns our order if the run is to use it, else NULL. */
static int *choose_order(const fp_program *p, fp_plan_run *run)
{
    const fp_run_options *options = p->options;
    bool is_ours = options->reorder ? !p->runtime->ignores_order
                                    : p->runtime->chooses_order && !options->keep_order;
    run->lower_bound_bytes = run->given_order_peak_bytes = FP_NO_SIZE;
    if (!fp_flow_is_summable(&p->flow))
        return NULL;
    if (!p->runtime->order) {
        fp_arena *scratch = fp_arena_child(p->arena);
        run->given_order_peak_bytes =
            fp_flow_peak(scratch, &p->flow, fp_identity(scratch, p->flow.task_count), NULL);
        fp_arena_free(scratch);
    }
    if (!is_ours && (options->skip_offsets || p->runtime->ignores_order)) {
        run->lower_bound_bytes = fp_bound_by_operands(&p->flow);
        return NULL;
    }
    fp_ordering ordering = fp_order_tasks(p->arena, &p->flow);
    run->lower_bound_bytes = ordering.bound_bytes;
    return is_ours ? ordering.order : NULL;
}

static int64_t place_buffers(const fp_program *p, fp_plan_run *run)
{
    fp_block *blocks = FP_NEW(p->arena, fp_block, run->buffers.count), *block = blocks;
    FP_EACH (buffer, run->buffers)
        *block++ = (fp_block){buffer->first, buffer->last + 1, fp_max(buffer->size_bytes, 0)};
    /* The search may stop once it is within half a percent of the peak. */
    fp_pack_goal goal = {run->activation_peak_bytes + run->activation_peak_bytes / 200,
                         FP_PACK_LIGHT_STEPS, FP_PACK_LIGHT_STEPS};
    int64_t height = fp_pack(p->arena, blocks, (int)run->buffers.count, goal).height;
    block = blocks;
    FP_EACH (buffer, run->buffers) {
        buffer->offset = buffer->size_bytes == FP_NO_SIZE ? FP_NO_SIZE : block->offset;
        block++;
    }
    return height;
}

/* A runtime on the CPU is held against the device budget only if there is no other. It then stands
 * in for the same runtime on a card. */
static bool is_on_host(const fp_program *p)
{
    const fp_run_options *options = p->options;
    return !p->runtime->uses_card &&
           (options->host_budget != FP_NO_SIZE || options->device_budget == FP_NO_SIZE);
}

static int64_t budget_of(const fp_program *p)
{
    return is_on_host(p) ? p->options->host_budget : p->options->device_budget;
}

/* A context that the user declares is taken to be the whole of it. */
static int64_t context_of(const fp_program *p, fp_basis *basis)
{
    *basis = p->runtime->uses_card ? p->target->basis : FP_BASIS_EXACT;
    if (!p->runtime->uses_card)
        return 0;
    if (!p->runtime->kernel_bytes || *basis == FP_BASIS_DECLARED)
        return p->target->context_bytes;
    *basis = FP_BASIS_ESTIMATED;
    return fp_add_sat(p->target->context_bytes, p->runtime->kernel_bytes);
}

int64_t fp_program_room(const fp_program *p)
{
    fp_basis basis;
    int64_t idle_bytes = fp_add_sat(context_of(p, &basis), p->options->resident_bytes);
    return budget_of(p) == FP_NO_SIZE ? INT64_MAX : budget_of(p) - idle_bytes;
}

static void add_totals(const fp_program *p, fp_plan_run *run)
{
    bool is_summable = fp_flow_is_summable(&p->flow);
    run->weight_bytes = fp_model_weight_bytes(p->arena, p->sized->model);
    run->peak_bytes = fp_add_sat(run->weight_bytes, run->activation_peak_bytes);
    run->arena_bytes = is_summable && !p->options->skip_offsets ? place_buffers(p, run)
                                                                : run->activation_peak_bytes;
    run->iterations = fp_max(p->options->iterations, 1);
    run->growth_bytes = p->growth_bytes;
    run->allocated_bytes = run->peak_bytes;
    run->reserved_bytes = fp_add_sat(run->weight_bytes, run->arena_bytes);
    if (is_summable && p->runtime->reserve)
        p->runtime->reserve(p, run);
    run->reserved_bytes = fp_max(run->reserved_bytes, run->peak_bytes);
    if (run->resident_bytes == FP_NO_SIZE) {
        run->slack_bytes = run->reserved_bytes - run->peak_bytes;
    } else {
        run->slack_bytes = fp_max(run->resident_bytes - run->peak_bytes, 0);
        run->resident_bytes = fp_max(run->resident_bytes, run->load_bytes);
    }
    run->spare_bytes = fp_min(run->spare_bytes, run->slack_bytes);
    fp_basis basis;
    run->context_bytes = context_of(p, &basis);
    run->context_basis = fp_basis_name(basis);
    if (p->library_store != FP_NONE)
        run->library_bytes = p->flow.stores[p->library_store].size_bytes;
}

static const fp_plan_cache *describe_cache(fp_arena *arena, const fp_program *p)
{
    fp_plan_cache *cache = fp_describe_cache(arena, p->sized, &p->cache);
    if (cache)
        cache->is_shared = true;
    FP_EACH (tensor, p->cache.tensors)
        if (tensor->present &&
            fp_program_store(p, tensor->present) != fp_program_store(p, tensor->past))
            cache->is_shared = false;
    if (cache && cache->is_shared)
        cache->obstacle = NULL; /* a compiler has found a way round it */
    return cache;
}

/* The least trusted of the figures that make up the peak. */
static fp_basis peak_basis(const fp_program *p, const fp_plan_run *run)
{
    const fp_workspace *workspace = p->peak_workspace;
    fp_basis basis = workspace && workspace->size_bytes ? workspace->basis : FP_BASIS_EXACT;
    if (!workspace && run->peak_step >= 0 && !p->sized->nodes[run->peak_node]->op)
        basis = FP_BASIS_ESTIMATED; /* an operator without a row may take anything */
    FP_EACH (buffer, run->buffers) {
        if (!buffer->values.count || buffer->first > run->peak_step ||
            buffer->last < run->peak_step)
            continue;
        fp_certainty certainty = p->sized->graph.values.items[buffer->values.items[0]].certainty;
        if (certainty != FP_EXACT)
            basis =
                fp_max(basis, certainty == FP_RECORDED ? FP_BASIS_DECLARED : FP_BASIS_ESTIMATED);
    }
    return run->unknown.count ? FP_BASIS_ESTIMATED : basis;
}

/* What the run needs even if every size that is only bounded turns out to be zero. */
static int64_t certain_bytes(const fp_program *p, const fp_plan_run *run)
{
    int64_t *change = FP_NEW(p->arena, int64_t, run->steps.count + 2), live = 0, most = 0;
    FP_EACH (buffer, run->buffers) {
        if (!buffer->values.count ||
            p->sized->graph.values.items[buffer->values.items[0]].certainty > FP_RECORDED)
            continue;
        change[buffer->first] = fp_add_sat(change[buffer->first], buffer->size_bytes);
        change[buffer->last + 1] = fp_add_sat(change[buffer->last + 1], -buffer->size_bytes);
    }
    for (size_t step = 0; step <= run->steps.count; step++) {
        live = fp_add_sat(live, change[step]);
        most = fp_max(most, live);
    }
    return fp_add_sat(most, run->weight_bytes);
}

/* The first call that passes the budget, given what the last planned one needs. */
static int64_t breaking_call(const fp_program *p, int64_t needed_bytes)
{
    int64_t room = fp_program_room(p), first_bytes = needed_bytes;
    if (p->earlier_calls_store != FP_NONE)
        first_bytes -= p->flow.stores[p->earlier_calls_store].size_bytes;
    int64_t second_bytes =
        fp_add_sat(first_bytes, fp_add_sat(p->growth_bytes, p->last_output_bytes));
    if (first_bytes > room)
        return 1;
    if (second_bytes > room)
        return 2;
    return p->growth_bytes ? 3 + (room - second_bytes) / p->growth_bytes : FP_NO_SIZE;
}

static void judge(const fp_program *p, fp_plan_run *run)
{
    int64_t room = fp_program_room(p);
    int64_t needed_bytes = fp_run_needed_bytes(run);
    run->breaks_at_call = FP_NO_SIZE;
    if (budget_of(p) == FP_NO_SIZE)
        return;
    if (needed_bytes <= room)
        run->fits = run->unknown.count ? FP_UNDECIDED : FP_FITS;
    else if (!run->bounded.count || certain_bytes(p, run) > room)
        run->fits = FP_DOES_NOT_FIT;
    if (needed_bytes < INT64_MAX && (needed_bytes <= room || run->fits == FP_DOES_NOT_FIT))
        run->breaks_at_call = breaking_call(p, needed_bytes);
}

static const char *note_of(const fp_run_options *options)
{
    const fp_runtime_model *runtime = options->runtime;
    for (int i = 0; i < runtime->key_count; i++)
        if (fp_key_is_changed(options, i) && runtime->keys[i].note)
            return runtime->keys[i].note;
    return runtime->note;
}

fp_status fp_plan_running(fp_arena *arena, const fp_sized *sized, const fp_run_options *options,
                          fp_plan_run *run, fp_error *err)
{
    fp_sized laid_out = *sized;
    fp_program p = {fp_arena_child(arena),
                    &laid_out,
                    options,
                    options->target ? options->target : &fp_target_default,
                    options->runtime,
                    .graph = sized->model->graph};
    p.store_of = FP_NEW(p.arena, int, sized->graph.values.count);
    for (size_t value = 0; value < sized->graph.values.count; value++)
        p.store_of[value] = FP_NONE;
    p.task_of = FP_NEW(p.arena, int, sized->model->node_ids);
    if (p.runtime->lay_out)
        laid_out.strides = p.runtime->lay_out(&p);
    FP_TRY(fp_program_build(&p, err));

    *run = (fp_plan_run){.runtime = p.runtime->name,
                         .note = note_of(options),
                         .is_on_host = is_on_host(&p),
                         .resident_bytes = FP_NO_SIZE,
                         .load_bytes = FP_NO_SIZE};
    fp_program_schedule(&p, choose_order(&p, run));
    fp_program_liveness(arena, &p, run);
    fp_list_doubts(arena, &p, run);
    add_totals(&p, run);
    run->cache = describe_cache(arena, &p);
    run->peak_basis = fp_basis_name(peak_basis(&p, run));
    judge(&p, run);
    fp_arena_free(p.arena);
    return FP_OK;
}
