/* A recipe becomes one task if it tiles well. Otherwise it is cut: the parts that tiles would read
 * or compute over and over become tasks of their own, which spill to a scratch file. */
#include "planner/fold/schedule.h"

#include <math.h>

#include "base/size.h"
#include "planner/fold/tiling.h"
#include "planner/fold/workload.h"
#include "recipe/calls/calls.h"
#include "recipe/carry.h"
#include "recipe/cuts.h"
#include "recipe/make.h"
#include "recipe/region.h"

/* Copies need memory only where the kernel will not do them, and gain nothing from more. */
#define COPY_BYTES FP_MIB

/* A lane has this much at least for a recipe in several tiles, since their needs vary. */
#define SPARE_BYTES (256 * FP_KIB)

/* A product this deep, or a reduction this long, costs more to repeat than to write and read again.
 */
#define COSTLY_FLOPS_AN_ELEMENT 1024
#define COSTLY_TERMS_AN_ELEMENT 16

/* A part of a concatenation that reads this many elements for each of its own is tiled alone. */
#define LONG_INNER_AXIS 512

/* What is cut off is tiled anew, which a small saving does not pay for. */
#define TILING_SECONDS_A_PRIMITIVE 5e-5

/* Where many payloads are links of one chain, it is spilled after this many primitives. */
enum { COSTLY_PRIMITIVES = 24 };

/* A few bytes of graph can ask for years of arithmetic. So all folds together may take this long by
 * estimate, and longer only for what they read from the model or write to it. A product of two
 * matrices of 65,536 rows uses a fifth of what its bytes earn. */
#define FREE_SECONDS 30.0
#define SECONDS_A_BYTE 1e-6

typedef struct {
    fp_builder builder;
    fp_schedule *schedule;
    const fp_schedule_limits *limits;
    fp_misfits *misfits;
    fp_evaluator *dry;
    fp_map *stand_ins; /* the leaf that holds each spilled expression */
    fp_map *shared;    /* costly expressions: the one payload that has them, or the map itself */
    FP_LIST(int64_t) spill_ends; /* by task: how much of the scratch file is written up to it */
    size_t payload_count;
    double spent_seconds; /* less those earned */
} scheduler;

typedef FP_LIST(fp_ex) exprs;

static fp_status read_spill(const fp_source *source, int64_t offset, void *buffer, size_t size,
                            fp_error *err)
{
    const fp_source *file = ((const fp_spill_source *)source)->file;
    return file->read(file, offset, buffer, size, err);
}

/* How far into the scratch file the recipe reads. */
static int64_t spill_reach(const scheduler *s, fp_ex x)
{
    int64_t reach = 0;
    if (x->primitive == FP_LEAF && x->bytes.source == &s->schedule->spills->source)
        reach = x->bytes.offset + 1;
    for (int i = 0; i < x->operand_count; i++)
        reach = fp_max(reach, spill_reach(s, x->operands[i]));
    return reach;
}

static void add_task(scheduler *s, const fp_tiling_choice *choice, int side, int file,
                     int64_t offset)
{
    fp_schedule *schedule = s->schedule;
    fp_ex x = choice->tiling.recipe;
    fp_box whole = fp_box_whole(x->dims, x->rank);
    int64_t limit_bytes = s->limits->lanes[side].bytes_each;
    fp_tile_task task = {choice->tiling,
                         fp_grid_count(&whole, fp_tiling_turn(&choice->tiling).outer),
                         fp_min(choice->bytes, limit_bytes),
                         side,
                         file,
                         offset};
    int64_t bytes = fp_expr_count(x) * fp_dtype_size(x->dtype), reach = spill_reach(s, x);
    if (reach > 0) {
        task.after = schedule->tasks.count;
        while (task.after > 1 && s->spill_ends.items[task.after - 2] >= reach)
            task.after--;
    }
    if (file == FP_SPILL_FILE) {
        task.offset = schedule->spill_bytes;
        schedule->spill_bytes = fp_add_sat(task.offset, fp_round_up(bytes, 4 * FP_KIB));
    }
    FP_PUSH(s->builder.arena, schedule->tasks, task);
    FP_PUSH(s->builder.arena, s->spill_ends, schedule->spill_bytes);
    schedule->total_bytes = fp_add_sat(schedule->total_bytes, bytes);
    schedule->tile_count[side] = fp_add_sat(schedule->tile_count[side], task.tile_count);
    int64_t lane_bytes = fp_max(choice->bytes, task.tile_count > 1 ? SPARE_BYTES : 0);
    schedule->lanes[side].bytes_each =
        fp_max(schedule->lanes[side].bytes_each, fp_min(lane_bytes, limit_bytes));
    if (side == FP_ON_CPU)
        schedule->blas_bytes = fp_max(schedule->blas_bytes, choice->blas_bytes);
    else
        schedule->libraries |= fp_workload_of(x).libraries;
}

static int64_t wanted_bytes(const scheduler *s, int side)
{
    int64_t lane_bytes = s->limits->lanes[side].bytes_each, tile_bytes = s->limits->tile_bytes;
    return tile_bytes == FP_NO_SIZE ? lane_bytes : fp_max(fp_min(tile_bytes, lane_bytes), 1);
}

static void add_copy(scheduler *s, fp_ex leaf, int file, int64_t offset)
{
    int64_t bytes = fp_expr_count(leaf) * fp_dtype_size(leaf->dtype);
    fp_tiling_choice choice = {{fp_ex_leaf(&s->builder, FP_U8, FP_SHAPE(bytes), leaf->bytes)}};
    choice.bytes = fp_min(bytes, fp_min(COPY_BYTES, wanted_bytes(s, FP_ON_CPU)));
    choice.tiling.tile.outer[0] = choice.bytes;
    add_task(s, &choice, FP_ON_CPU, file, offset);
}

static bool fits(const scheduler *s, const fp_tiling_choice *choice, int side)
{
    return choice->bytes <= s->limits->lanes[side].bytes_each;
}

static fp_tiling_choice tile_for(scheduler *s, fp_ex x, int side)
{
    s->dry->is_device = side == FP_ON_DEVICE;
    return fp_choose_tiling(s->dry, fp_carrying(&s->builder, x), wanted_bytes(s, side),
                            s->payload_count);
}

static double untiled_seconds(scheduler *s, fp_ex x, int side)
{
    s->dry->is_device = side == FP_ON_DEVICE;
    return fp_untiled_seconds(s->dry, x);
}

/* Given the CPU's untiled seconds, adds the device's if that side can do the work. */
static int side_for(scheduler *s, fp_ex x, double untiled[FP_SIDES])
{
    if (s->limits->lanes[FP_ON_DEVICE].count == 0 || fp_workload_of(x).needs_host)
        return FP_ON_CPU;
    untiled[FP_ON_DEVICE] = untiled_seconds(s, x, FP_ON_DEVICE);
    bool is_faster = 1.5 * untiled[FP_ON_DEVICE] < untiled[FP_ON_CPU];
    return s->limits->prefer_device || is_faster ? FP_ON_DEVICE : FP_ON_CPU;
}

static bool mixes_elements(fp_ex x)
{
    return x->primitive == FP_GATHER || x->primitive == FP_REDUCE || x->primitive == FP_PRODUCT ||
           x->primitive == FP_CONV || x->primitive == FP_CALL;
}

/* Does the view run down the columns of its operand? A call on such a view needs whole columns, so
 * the taller the operand, the narrower its tiles and the more often it is read. */
static bool reads_columns(fp_ex view)
{
    fp_ex in = view->operands[0];
    int axis = view->rank > 0 ? view->view.axis[view->rank - 1] : -1;
    return axis >= 0 && fp_count(in->dims + axis + 1, in->rank - axis - 1) > 1 &&
           fp_expr_count(view) <= fp_expr_count(in);
}

/* The topmost places where tiles lose their freedom of shape: a result that mixes many elements,
 * and whatever is computed or transposed for one, or for a reshape. */
static void find_cuts(scheduler *s, fp_ex x, bool feeds_a_mix, exprs *cuts)
{
    for (int i = 0; i < x->operand_count; i++) {
        fp_ex operand = x->operands[i];
        bool feeds = feeds_a_mix || mixes_elements(x);
        bool is_read_by_call = x->primitive == FP_CALL && x->call->reads_itself >> i & 1;
        if (is_read_by_call ? operand->primitive == FP_LEAF : operand->operand_count == 0)
            continue;
        if (is_read_by_call || mixes_elements(operand) || x->primitive == FP_RESHAPE ||
            (feeds && operand->primitive != FP_VIEW) ||
            (x->primitive == FP_CALL && reads_columns(operand)))
            FP_PUSH(s->builder.arena, *cuts, operand);
        else
            find_cuts(s, operand, feeds, cuts);
    }
}

/* The topmost reductions below `x`. Their results are small, so they are the cheapest cuts. */
static void find_reductions(scheduler *s, fp_ex x, exprs *cuts)
{
    for (int i = 0; i < x->operand_count; i++)
        if (x->operands[i]->primitive == FP_REDUCE)
            FP_PUSH(s->builder.arena, *cuts, x->operands[i]);
        else
            find_reductions(s, x->operands[i], cuts);
}

static fp_ex spill_leaf(scheduler *s, fp_ex x, int64_t offset)
{
    return fp_ex_leaf(&(fp_builder){s->builder.arena, x->node}, x->dtype, fp_expr_shape(x),
                      (fp_bytes){&s->schedule->spills->source, offset});
}

/* Within a concatenation, the planner's samples may miss a part that needs much for each element.
 * Halving its tiles as they run would be slow at best. */
static bool hides_a_need(fp_ex x, bool is_joined)
{
    fp_box inner = fp_region_inner(x);
    bool hides = is_joined && (x->primitive == FP_CALL || fp_box_count(&inner) >= LONG_INNER_AXIS);
    for (int i = 0; !hides && i < x->operand_count; i++)
        hides = hides_a_need(x->operands[i], is_joined || x->primitive == FP_CONCAT);
    return hides;
}

static bool cutting_pays(scheduler *s, fp_ex x, const fp_tiling_choice *uncut, double untiled,
                         int side, const exprs *cuts)
{
    if (uncut->bytes > wanted_bytes(s, side) || hides_a_need(x, false))
        return true;
    if (uncut->seconds < 1.15 * untiled + TILING_SECONDS_A_PRIMITIVE * x->tree_size)
        return false;
    fp_map *trial = fp_map_new(s->builder.arena);
    double seconds = 0;
    FP_EACH (cut, *cuts) {
        void **slot = fp_map_slot_pointer(trial, *cut);
        seconds += *slot ? 0 : 1.25 * untiled_seconds(s, *cut, side);
        *slot = (void *)spill_leaf(s, *cut, 0);
    }
    fp_ex rest = fp_cuts_substitute(&s->builder, x, trial);
    if (rest->primitive != FP_LEAF)
        seconds += tile_for(s, rest, side).seconds;
    return seconds < uncut->seconds;
}

static double stored_bytes(const scheduler *s, fp_ex x)
{
    bool is_stored = x->primitive == FP_LEAF && x->bytes.source != &s->schedule->spills->source;
    double bytes = is_stored ? (double)fp_expr_bytes(x) : 0;
    for (int i = 0; i < x->operand_count; i++)
        bytes += stored_bytes(s, x->operands[i]);
    return bytes;
}

/* The topmost place where elements mix, or NULL. */
static fp_ex first_mix(fp_ex x)
{
    fp_ex found = mixes_elements(x) ? x : NULL;
    for (int i = 0; !found && i < x->operand_count; i++)
        found = first_mix(x->operands[i]);
    return found;
}

/* False, with a misfit, if the task would take too long. */
static bool charge_for(scheduler *s, fp_ex x, double seconds, int file)
{
    double bytes = stored_bytes(s, x) + (file == FP_SPILL_FILE ? 0 : (double)fp_expr_bytes(x));
    double spent = s->spent_seconds + seconds - bytes * SECONDS_A_BYTE;
    if (spent <= FREE_SECONDS) {
        s->spent_seconds = spent;
        return true;
    }
    fp_ex costly = first_mix(x) ? first_mix(x) : x;
    FP_PUSH(s->builder.arena, *s->misfits, (fp_misfit){costly->node, INT64_MAX, seconds});
    return false;
}

static fp_ex spill(scheduler *s, fp_ex x);

/* Adds the recipe as one task, unless it had better be cut first: then it fills `cuts`. Kept out
 * of line, so that its tilings do not swell every frame of the recursion. */
__attribute__((noinline)) static void add_uncut(scheduler *s, fp_ex x, int file, int64_t offset,
                                                exprs *cuts)
{
    if (x->primitive == FP_LEAF) {
        add_copy(s, x, file, offset);
        return;
    }
    double untiled[FP_SIDES] = {[FP_ON_CPU] = untiled_seconds(s, x, FP_ON_CPU)};
    int side = side_for(s, x, untiled);
    fp_tiling_choice choice = tile_for(s, x, side);
    find_reductions(s, x, cuts);
    if (cuts->count > 0 && cutting_pays(s, x, &choice, untiled[side], side, cuts))
        return;
    cuts->count = 0;
    fp_ex top = x; /* what carries its state stays at the root, with the casts above it */
    while (top->primitive == FP_CAST && choice.tiling.recipe != x)
        top = top->operands[0];
    find_cuts(s, top, false, cuts);
    if (cuts->count > 0 && cutting_pays(s, x, &choice, untiled[side], side, cuts))
        return;
    cuts->count = 0;
    if (choice.bytes > wanted_bytes(s, side) && fits(s, &choice, side))
        choice = fp_choose_tiling(s->dry, choice.tiling.recipe,
                                  fp_min(2 * choice.bytes, s->limits->lanes[side].bytes_each),
                                  s->payload_count);
    if (side == FP_ON_DEVICE && !fits(s, &choice, side))
        choice = tile_for(s, x, side = FP_ON_CPU);
    if (charge_for(s, x, untiled[FP_ON_CPU], file) && !fits(s, &choice, side))
        FP_PUSH(s->builder.arena, *s->misfits, (fp_misfit){x->node, choice.bytes});
    add_task(s, &choice, side, file, offset);
}

/* What a call takes with its operands spilled, as they will be if they hinder it. */
static double seconds_when_spilled(scheduler *s, fp_ex call)
{
    if (!call || call->has_cuts)
        return INFINITY;
    double seconds = 0;
    fp_ex operands[FP_MAX_OPERANDS];
    for (int i = 0; i < call->operand_count; i++) {
        operands[i] = call->operands[i];
        if (operands[i]->primitive != FP_LEAF) {
            seconds += untiled_seconds(s, operands[i], FP_ON_CPU);
            operands[i] = spill_leaf(s, operands[i], 0);
        }
    }
    fp_tiling_choice choice = tile_for(s, fp_ex_remake(&s->builder, call, operands), FP_ON_CPU);
    return choice.bytes <= wanted_bytes(s, FP_ON_CPU) ? seconds + choice.seconds : INFINITY;
}

/* A gather as it is loads its whole axis for each tile, and a scatter goes through all its indices.
 * This gives the form that does not, if that is faster; else `x`. */
__attribute__((noinline)) static fp_ex in_faster_form(scheduler *s, fp_ex x)
{
    fp_builder b = {s->builder.arena, x->node};
    int64_t tile_bytes = wanted_bytes(s, FP_ON_CPU);
    if (x->primitive == FP_CALL && fp_expr_bytes(x) > tile_bytes) {
        fp_ex sorted = fp_ex_sorted_scatter(&b, x);
        return sorted && seconds_when_spilled(s, sorted) < seconds_when_spilled(s, x) ? sorted : x;
    }
    if (x->primitive != FP_GATHER)
        return x;
    fp_ex table = x->operands[0];
    table = table->primitive == FP_VIEW ? table->operands[0] : table;
    if (fp_expr_bytes(table) < fp_min(COPY_BYTES, tile_bytes))
        return x;
    fp_ex fetch = fp_ex_fetch(&b, x);
    return seconds_when_spilled(s, fetch) < tile_for(s, x, FP_ON_CPU).seconds ? fetch : x;
}

/* Does it leave the bytes of its operand as they are? */
static bool only_reshapes(fp_ex x)
{
    if (x->primitive != FP_VIEW)
        return x->primitive == FP_RESHAPE;
    fp_ex in = x->operands[0];
    for (int j = 0, before = -1; j < x->rank; j++) {
        int axis = x->view.axis[j];
        if (x->dims[j] > 1 &&
            (axis <= before || x->view.step[j] != 1 || x->dims[j] != in->dims[axis]))
            return false;
        before = x->dims[j] > 1 ? axis : before;
    }
    return fp_expr_count(x) == fp_expr_count(in);
}

/* What a call in several tiles reads for itself would be computed whole for each of them. */
static void find_operands_read(scheduler *s, fp_ex x, exprs *cuts)
{
    if (x->primitive != FP_CALL || fp_expr_bytes(x) <= s->limits->lanes[FP_ON_CPU].bytes_each)
        return;
    for (int i = 0; i < x->operand_count; i++)
        if (x->call->reads_itself >> i & 1 && x->operands[i]->primitive != FP_LEAF)
            FP_PUSH(s->builder.arena, *cuts, x->operands[i]);
}

static void add_recipe(scheduler *s, fp_ex x, int file, int64_t offset)
{
    for (;; x = fp_cuts_substitute(&s->builder, x, s->stand_ins)) {
        while (only_reshapes(x))
            x = x->operands[0];
        x = in_faster_form(s, x);
        exprs cuts = {0};
        find_operands_read(s, x, &cuts);
        if (cuts.count == 0)
            add_uncut(s, x, file, offset, &cuts);
        if (cuts.count == 0)
            return;
        FP_EACH (cut, cuts)
            spill(s, *cut);
    }
}

static fp_ex spill(scheduler *s, fp_ex x)
{
    fp_ex leaf = fp_map_get_pointer(s->stand_ins, x);
    if (leaf)
        return leaf;
    add_recipe(s, fp_cuts_substitute(&s->builder, x, s->stand_ins), FP_SPILL_FILE, 0);
    leaf = spill_leaf(s, x, s->schedule->tasks.items[s->schedule->tasks.count - 1].offset);
    *fp_map_slot_pointer(s->stand_ins, x) = (void *)leaf;
    return leaf;
}

static fp_status settle(void *context, fp_ex x, fp_ex *leaf, fp_error *err)
{
    (void)err;
    *leaf = spill(context, x);
    return FP_OK;
}

static fp_ex without_cuts(scheduler *s, fp_ex x)
{
    fp_error unused;
    return fp_cuts_resolve(&s->builder, x, s->stand_ins, settle, s, &x, &unused) == FP_OK ? x
                                                                                          : NULL;
}

/* What is only sliced is cheaper to compute in part, unless it is a call, which knows no parts. */
static bool is_costly(fp_ex x, bool is_sliced)
{
    if (x->primitive == FP_CALL || is_sliced)
        return x->primitive == FP_CALL;
    if (x->primitive == FP_REDUCE)
        return fp_expr_count(x->operands[0]) / fp_expr_count(x) >= COSTLY_TERMS_AN_ELEMENT;
    return fp_own_flops(x) >= COSTLY_FLOPS_AN_ELEMENT * (double)fp_expr_count(x);
}

/* Adds to `shared` the costly results that an earlier payload needs too. Returns how many
 * primitives `x` has above those. */
static int note_costly(scheduler *s, fp_ex x, bool is_sliced, const fp_payload *payload,
                       exprs *shared)
{
    if (x->primitive == FP_CUT || x->operand_count == 0 ||
        fp_map_get_pointer(s->shared, x) == s->shared)
        return 0;
    is_sliced |= x->primitive == FP_VIEW && fp_expr_count(x) < fp_expr_count(x->operands[0]);
    int primitives = 1;
    for (int i = 0; i < x->operand_count; i++)
        primitives += note_costly(s, x->operands[i], is_sliced, payload, shared);
    bool is_long = primitives >= COSTLY_PRIMITIVES && x->primitive != FP_VIEW && !is_sliced;
    if (!is_long && !is_costly(x, is_sliced))
        return primitives;
    void **user = fp_map_slot_pointer(s->shared, x);
    if (!*user || *user == payload) {
        *user = (void *)payload;
        return primitives;
    }
    *user = s->shared;
    FP_PUSH(s->builder.arena, *shared, x);
    return 0;
}

void fp_schedule_payloads(fp_arena *arena, const fp_payloads *payloads,
                          const fp_schedule_limits *limits, fp_schedule *schedule,
                          fp_misfits *misfits)
{
    fp_spill_source spills = {{read_spill, -1}};
    *schedule = (fp_schedule){.spills = FP_COPY(arena, &spills, 1)};
    fp_arena *scratch = fp_arena_child(arena);
    scheduler s = {{arena, -1},
                   schedule,
                   limits,
                   misfits,
                   fp_evaluator_new(scratch, FP_MAX_TREE),
                   fp_map_new(scratch),
                   fp_map_new(scratch),
                   .payload_count = payloads->count};
    exprs shared = {0};
    FP_EACH (payload, *payloads)
        note_costly(&s, payload->recipe, false, payload, &shared);
    FP_EACH (costly, shared) {
        fp_ex leaf = spill(&s, without_cuts(&s, *costly));
        *fp_map_slot_pointer(s.stand_ins, *costly) = (void *)leaf;
    }
    FP_EACH (payload, *payloads) {
        fp_builder packer = {arena, payload->recipe->node};
        fp_ex x = fp_ex_packed(&packer, payload->recipe);
        if (!x)
            FP_PUSH(arena, *misfits, (fp_misfit){packer.node, INT64_MAX});
        else if (fp_expr_count(x) > 0)
            add_recipe(&s, without_cuts(&s, x), payload->file, payload->offset);
    }
    for (int side = 0; side < FP_SIDES; side++)
        schedule->lanes[side].count =
            (int)fp_min(limits->lanes[side].count, schedule->tile_count[side]);
    fp_arena_free(scratch);
}
