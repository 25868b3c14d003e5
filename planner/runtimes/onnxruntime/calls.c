/* Replays a session's calls on its arena.
 *
 * The first call allocates buffers singly, and records a memory pattern: an offset for each. Later
 * calls ask for one block of the pattern's height. The regions of the first call are seldom large
 * enough for that, and they stay, so the peak comes with the second call. */
#include <string.h>

#include "planner/runtimes/onnxruntime/bfc.h"
#include "planner/runtimes/onnxruntime/onnxruntime.h"

enum { CALLS = 3 };
/* With more buffers than this alive, no gap is looked for among them. */
enum { MOST_SEARCHED = 4096 };

typedef struct {
    int64_t offset, end;
} span;

typedef struct {
    const fp_program *program;
    fp_arena *arena;
    fp_bfc bfc;
    /* By store, for those that are their own hosts. */
    int *last_turn;
    span *spans; /* in the pattern */
    fp_bfc_chunk **chunks;

    bool is_recording;
    FP_LIST(span) alive; /* by offset */
    int64_t height_bytes;
    fp_bfc_chunk *block; /* the present call's, if it follows the pattern */
} replay;

/* A buffer takes the tightest gap, or else goes above the highest that is alive. */
static span record(replay *r, int64_t size_bytes)
{
    size_t count = r->alive.count, best = count;
    int64_t least_bytes = INT64_MAX;
    for (size_t i = count > MOST_SEARCHED ? count : 0; i <= count; i++) {
        int64_t gap_bytes = (i < count ? r->alive.items[i].offset : r->height_bytes) -
                            (i > 0 ? r->alive.items[i - 1].end : 0);
        if (gap_bytes >= size_bytes && gap_bytes < least_bytes) {
            least_bytes = gap_bytes;
            best = i;
        }
    }
    int64_t offset = best > 0 ? r->alive.items[best - 1].end : 0;
    span placed = {offset, fp_add_sat(offset, size_bytes)};
    FP_PUSH(r->arena, r->alive, placed);
    memmove(r->alive.items + best + 1, r->alive.items + best, (count - best) * sizeof placed);
    r->alive.items[best] = placed;
    r->height_bytes = fp_max(r->height_bytes, placed.end);
    return placed;
}

static void forget(replay *r, span gone)
{
    size_t at = r->alive.count - 1;
    while (r->alive.items[at].offset != gone.offset)
        at--;
    memmove(r->alive.items + at, r->alive.items + at + 1, (--r->alive.count - at) * sizeof gone);
}

static fp_bfc_chunk *take(replay *r, int64_t size_bytes)
{
    fp_bfc_chunk *chunk = fp_bfc_take(&r->bfc, size_bytes);
    fp_bfc_touch(&r->bfc, chunk, size_bytes);
    return chunk;
}

/* What the caller receives stays outside the pattern. */
static void make_outputs(replay *r, int task)
{
    const fp_flow *flow = &r->program->flow;
    FP_EACH (store, fp_row_at(flow->makes, task)) {
        fp_store made = flow->stores[*store];
        if (r->program->host[*store] != *store || !made.size_bytes)
            continue;
        if (r->is_recording && !made.is_held)
            r->spans[*store] = record(r, made.size_bytes);
        if (r->block && !made.is_held)
            fp_bfc_touch(&r->bfc, r->block, r->spans[*store].end);
        else
            r->chunks[*store] = take(r, made.size_bytes);
    }
}

static void run_kernel(replay *r, int task)
{
    const fp_workspace *workspace = r->program->tasks.items[task].workspace;
    if (!workspace) {
        make_outputs(r, task);
        return;
    }
    size_t count = workspace->events.count;
    fp_bfc_chunk **scratch = FP_NEW(r->arena, fp_bfc_chunk *, count);
    for (size_t i = 0; i < count; i++) {
        fp_event event = workspace->events.items[i];
        if (event.kind == FP_TAKE) {
            scratch[i] = event.is_untouched ? fp_bfc_take(&r->bfc, event.size_bytes)
                                            : take(r, event.size_bytes);
        } else if (event.kind == FP_DROP) {
            fp_bfc_free(&r->bfc, scratch[event.taken]);
            scratch[event.taken] = NULL;
        } else {
            make_outputs(r, task);
        }
    }
    while (count)
        fp_bfc_free(&r->bfc, scratch[--count]);
}

static void release(replay *r, fp_row stores, int turn)
{
    FP_EACH (store, stores) {
        int buffer = r->program->host[*store];
        if (r->last_turn[buffer] != turn || !r->chunks[buffer])
            continue;
        if (r->is_recording)
            forget(r, r->spans[buffer]);
        fp_bfc_free(&r->bfc, r->chunks[buffer]);
        r->chunks[buffer] = NULL;
    }
}

/* Returns what the call leaves to its caller, by store. On a card, it first copies the inputs. */
static fp_bfc_chunk **run_call(replay *r)
{
    const fp_program *p = r->program;
    r->chunks = FP_NEW(r->arena, fp_bfc_chunk *, p->flow.store_count);
    fp_bfc_chunk **copies = FP_NEW(r->arena, fp_bfc_chunk *, p->graph->inputs.count);
    for (size_t i = 0; p->runtime->uses_card && i < p->graph->inputs.count; i++)
        if (fp_program_store(p, p->graph->inputs.items[i]) != FP_NONE)
            copies[i] =
                take(r, p->flow.stores[fp_program_store(p, p->graph->inputs.items[i])].size_bytes);
    r->block =
        fp_bfc_has_room(&r->bfc, r->height_bytes) ? fp_bfc_take(&r->bfc, r->height_bytes) : NULL;
    for (int turn = 0; turn < p->flow.task_count; turn++) {
        run_kernel(r, p->order[turn]);
        release(r, fp_row_at(p->flow.uses, p->order[turn]), turn);
        release(r, fp_row_at(p->flow.makes, p->order[turn]), turn);
    }
    fp_bfc_free(&r->bfc, r->block);
    for (size_t i = 0; i < p->graph->inputs.count; i++)
        fp_bfc_free(&r->bfc, copies[i]);
    return r->chunks;
}

static void free_outputs(replay *r, fp_bfc_chunk **outputs)
{
    for (int store = 0; outputs && store < r->program->flow.store_count; store++)
        fp_bfc_free(&r->bfc, outputs[store]);
}

static int *find_last_turns(fp_arena *arena, const fp_program *p)
{
    int *last_turn = FP_NEW(arena, int, p->flow.store_count);
    for (int turn = 0; turn < p->flow.task_count; turn++) {
        FP_EACH (store, fp_row_at(p->flow.makes, p->order[turn]))
            last_turn[p->host[*store]] = turn;
        FP_EACH (store, fp_row_at(p->flow.uses, p->order[turn]))
            last_turn[p->host[*store]] = turn;
    }
    for (int store = 0; store < p->flow.store_count; store++)
        if (p->flow.stores[store].is_held)
            last_turn[p->host[store]] = FP_NONE;
    return last_turn;
}

/* Unless --iterations says otherwise, the caller lets go of each call's outputs before the next. */
static void run_calls(replay *r)
{
    const fp_run_options *options = r->program->options;
    fp_bfc_chunk **earlier = NULL;
    for (int call = 0; call < CALLS; call++) {
        r->is_recording = call == 0 && !fp_key_is_changed(options, FP_ORT_NO_PATTERN);
        fp_bfc_chunk **outputs = run_call(r);
        if (call + 1 >= options->iterations && (options->retain_all || options->iterations <= 1)) {
            free_outputs(r, outputs);
        } else if (!options->retain_all) {
            free_outputs(r, earlier);
            earlier = outputs;
        }
    }
}

static int64_t input_bytes(const fp_program *p)
{
    int64_t total = 0;
    FP_EACH (input, p->graph->inputs)
        if (fp_program_store(p, *input) != FP_NONE)
            total = fp_add_sat(total, p->flow.stores[fp_program_store(p, *input)].size_bytes);
    return total;
}

static fp_bfc replay_under(const fp_program *p, const fp_ort_weights *weights, int64_t cap_bytes)
{
    fp_arena *scratch = fp_arena_child(p->arena);
    fp_bfc_growth growth = fp_key_is_changed(p->options, FP_ORT_NO_ARENA)      ? FP_BFC_OFF
                           : fp_key_is_changed(p->options, FP_ORT_EXTEND_SAME) ? FP_BFC_AS_REQUESTED
                                                                               : FP_BFC_DOUBLING;
    replay r = {p,
                scratch,
                {scratch, growth, cap_bytes},
                find_last_turns(scratch, p),
                FP_NEW(scratch, span, p->flow.store_count)};
    for (size_t i = 0; p->runtime->uses_card && i < weights->sizes.count; i++)
        take(&r, weights->sizes.items[i]);
    run_calls(&r);
    fp_arena_free(scratch);
    return r.bfc;
}

/* On the CPU, weights and inputs are outside the regions, and the verdict goes by touched pages. */
void fp_ort_reserve(const fp_program *p, fp_plan_run *run)
{
    const fp_ort_state *state = p->state;
    bool uses_card = p->runtime->uses_card;
    fp_ort_weights weights = fp_ort_weigh(p->arena, state->session, run->weight_bytes);
    fp_bfc bfc = replay_under(p, &weights, uses_card ? fp_program_room(p) : INT64_MAX);
    int64_t later_bytes = fp_mul_sat(fp_max(run->iterations - CALLS, 0), run->growth_bytes);
    int64_t outside_bytes = fp_add_sat(uses_card ? 0 : run->weight_bytes, later_bytes);
    run->reserved_bytes = fp_add_sat(bfc.peak_reserved_bytes, outside_bytes);
    run->allocated_bytes = fp_add_sat(bfc.peak_allocated_bytes, outside_bytes);
    run->load_bytes = weights.load_peak_bytes;
    if (!uses_card)
        run->resident_bytes =
            fp_add_sat(fp_add_sat(bfc.peak_resident_bytes, weights.resident_bytes),
                       fp_add_sat(input_bytes(p), later_bytes));
}
