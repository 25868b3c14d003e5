/* Dynamic programming over cuts, from the last to the first.
 *
 * The best way on from a cut is a piece to some later cut, then the best way on from there. A
 * segment tree over the steps tells how far a piece may reach, and a stack of the later cuts that
 * are worth ending at tells the best within that reach. */
#include "planner/compile/partition.h"

/* Sums from which a size is later taken away again cannot saturate, so they are wide. */
typedef __int128 wide;

/* A run of steps, as part of a piece that begins at the current cut. */
typedef struct {
    int64_t weight_bytes; /* of those that the piece first reads here */
    int64_t held_bytes;   /* of the inputs that begin to cost extra here */
    int64_t peak_bytes;
} span;

/* A way from a cut to the end. Less is better, field by field. */
typedef struct {
    int misfits, pieces;
    int64_t boundary_bytes;
} score;

typedef struct {
    const fp_chain *chain;
    fp_limit limit;
    int64_t weight_cap;

    int leaves; /* a power of two above the step count */
    span *tree;
    wide *weights_at, *held_at; /* by step */
    wide crossing_bytes, held_throughout;
    int *first_read;              /* by weight: its first step from the cut on, or -1 */
    int *ending_at, *next_ending; /* tensors linked by `last_read`, counted from 1 */
    size_t reads_left, tensors_left;

    int *ends, end_count; /* later cuts: each is nearer and worse than the one before */
    score *scores;        /* by cut, what crosses it included */
    fp_subchain *choices; /* by cut; here `boundary_bytes` is what crosses `first` */
} search;

static int64_t narrow(wide bytes)
{
    return bytes > INT64_MAX ? INT64_MAX : (int64_t)bytes;
}

static span join(span a, span b)
{
    return (span){fp_add_sat(a.weight_bytes, b.weight_bytes),
                  fp_add_sat(a.held_bytes, b.held_bytes),
                  fp_max(a.peak_bytes, fp_add_sat(a.held_bytes, b.peak_bytes))};
}

static void refresh(search *s, int step)
{
    if (step == s->chain->step_count)
        return;
    int64_t held = narrow(s->held_at[step]);
    size_t at = (size_t)s->leaves + (size_t)step;
    s->tree[at] =
        (span){narrow(s->weights_at[step]), held, fp_add_sat(held, s->chain->step_bytes[step])};
    while (at /= 2)
        s->tree[at] = join(s->tree[2 * at], s->tree[2 * at + 1]);
}

static void cross(search *s, const fp_chain_tensor *tensor, int sign)
{
    wide bytes = (wide)sign * tensor->size_bytes;
    s->crossing_bytes += bytes;
    if (tensor->held_from < 0) {
        s->held_throughout += bytes;
    } else {
        s->held_at[tensor->held_from] += bytes;
        refresh(s, tensor->held_from);
    }
}

/* Moves the current cut from after `step` to before it. */
static void step_back(search *s, int step)
{
    const fp_chain *chain = s->chain;
    while (s->reads_left && chain->reads.items[s->reads_left - 1].step == step) {
        int weight = chain->reads.items[--s->reads_left].weight;
        int later = s->first_read[weight];
        if (later >= 0) {
            s->weights_at[later] -= chain->weight_bytes.items[weight];
            refresh(s, later);
        }
        s->weights_at[step] += chain->weight_bytes.items[weight];
        s->first_read[weight] = step;
    }
    while (s->tensors_left && chain->tensors.items[s->tensors_left - 1].made == step)
        cross(s, &chain->tensors.items[--s->tensors_left], -1);
    for (int i = s->ending_at[step]; i; i = s->next_ending[i - 1])
        cross(s, &chain->tensors.items[i - 1], 1);
    refresh(s, step);
}

static bool fits(const search *s, span piece)
{
    return piece.weight_bytes <= s->weight_cap &&
           s->limit.fits(s->limit.context, (fp_load){piece.weight_bytes, piece.peak_bytes});
}

/* The piece from `first` that goes as far as `end`, or with `must_fit` as far as it can. It takes
 * the largest aligned block of steps at each turn, and smaller ones once one is refused. */
static fp_subchain extend(const search *s, int first, int end, bool must_fit)
{
    span piece = {.held_bytes = narrow(s->held_throughout)};
    int at = first;
    for (int widest = s->leaves; widest && at < end;) {
        int width = (int)fp_min(widest, (s->leaves + at) & -(s->leaves + at));
        span longer = join(piece, s->tree[(s->leaves + at) / width]);
        if (at + width > end || (must_fit && !fits(s, longer))) {
            widest = width / 2;
        } else {
            piece = longer;
            at += width;
        }
    }
    return (fp_subchain){first, at, {piece.weight_bytes, piece.peak_bytes}};
}

static bool is_better(score a, score b)
{
    if (a.misfits != b.misfits)
        return a.misfits < b.misfits;
    return a.pieces != b.pieces ? a.pieces < b.pieces : a.boundary_bytes < b.boundary_bytes;
}

/* The best cut up to `reach`, or the nearest if none is that near. */
static int best_end(const search *s, int reach)
{
    int low = 0, high = s->end_count - 1;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (s->ends[middle] <= reach)
            high = middle;
        else
            low = middle + 1;
    }
    return s->ends[low];
}

static void choose(search *s, int cut)
{
    int reach = extend(s, cut, s->chain->step_count, true).end;
    int end = best_end(s, reach);
    s->choices[cut] = extend(s, cut, end, false);
    s->choices[cut].boundary_bytes = narrow(s->crossing_bytes);

    score rest = s->scores[end];
    s->scores[cut] = (score){rest.misfits + (end > reach), rest.pieces + 1,
                             fp_add_sat(rest.boundary_bytes, narrow(s->crossing_bytes))};
    while (s->end_count && is_better(s->scores[cut], s->scores[s->ends[s->end_count - 1]]))
        s->end_count--;
    s->ends[s->end_count++] = cut;
}

static search search_new(fp_arena *arena, const fp_chain *chain, fp_limit limit, int64_t weight_cap)
{
    size_t cuts = (size_t)chain->step_count + 1;
    search s = {chain, limit, weight_cap, .leaves = 1};
    while (s.leaves <= chain->step_count)
        s.leaves *= 2;
    s.tree = FP_NEW(arena, span, 2 * (size_t)s.leaves);
    s.weights_at = FP_NEW(arena, wide, cuts);
    s.held_at = FP_NEW(arena, wide, cuts);
    s.first_read = FP_NEW(arena, int, chain->weight_bytes.count);
    for (size_t i = 0; i < chain->weight_bytes.count; i++)
        s.first_read[i] = -1;
    s.ending_at = FP_NEW(arena, int, cuts);
    s.next_ending = FP_NEW(arena, int, chain->tensors.count);
    for (size_t i = 0; i < chain->tensors.count; i++) {
        int *head = &s.ending_at[chain->tensors.items[i].last_read];
        s.next_ending[i] = *head;
        *head = (int)i + 1;
    }
    s.reads_left = chain->reads.count;
    s.tensors_left = chain->tensors.count;
    s.ends = FP_NEW(arena, int, cuts);
    s.ends[s.end_count++] = chain->step_count;
    s.scores = FP_NEW(arena, score, cuts);
    s.choices = FP_NEW(arena, fp_subchain, cuts);
    return s;
}

/* Finds the best way with no piece's weights above the cap, and keeps it in `pieces` unless it is
 * worse than `*best`. */
static bool solve(fp_arena *arena, const fp_chain *chain, fp_limit limit, int64_t weight_cap,
                  score *best, fp_subchains *pieces)
{
    fp_arena *scratch = fp_arena_child(arena);
    search s = search_new(scratch, chain, limit, weight_cap);
    for (int cut = chain->step_count - 1; cut >= 0; cut--) {
        step_back(&s, cut);
        if (cut == 0 || !chain->is_glued[cut])
            choose(&s, cut);
    }
    bool is_kept = !is_better(*best, s.scores[0]);
    if (is_kept) {
        *best = s.scores[0];
        pieces->count = 0;
        for (int cut = 0; cut < chain->step_count; cut = s.choices[cut].end) {
            fp_subchain piece = s.choices[cut];
            piece.boundary_bytes = s.choices[piece.end].boundary_bytes;
            FP_PUSH(arena, *pieces, piece);
        }
    }
    fp_arena_free(scratch);
    return is_kept;
}

static int64_t heaviest(const fp_subchains *pieces)
{
    int64_t bytes = 0;
    FP_EACH (piece, *pieces)
        bytes = fp_max(bytes, piece->load.weight_bytes);
    return bytes;
}

fp_subchain fp_chain_whole(const fp_chain *chain)
{
    fp_subchain whole = {.end = chain->step_count};
    FP_EACH (bytes, chain->weight_bytes)
        whole.load.weight_bytes = fp_add_sat(whole.load.weight_bytes, *bytes);
    for (int step = 0; step < chain->step_count; step++)
        whole.load.activation_bytes = fp_max(whole.load.activation_bytes, chain->step_bytes[step]);
    return whole;
}

bool fp_partition(fp_arena *arena, const fp_chain *chain, fp_limit limit, fp_subchains *pieces)
{
    *pieces = (fp_subchains){0};
    fp_subchain whole = fp_chain_whole(chain);
    bool whole_fits = limit.fits(limit.context, whole.load);
    if (whole_fits || chain->step_count == 0) {
        FP_PUSH(arena, *pieces, whole);
        return whole_fits;
    }
    score best = {.misfits = chain->step_count + 1};
    solve(arena, chain, limit, INT64_MAX, &best, pieces);
    return !best.misfits;
}

/* Bisects a cap on the weights of a piece, until it is within 3% of the lowest that will do. */
void fp_balance(fp_arena *arena, const fp_chain *chain, fp_limit limit, fp_subchains *pieces)
{
    score best = {.pieces = (int)pieces->count};
    FP_EACH (piece, *pieces)
        best.boundary_bytes = fp_add_sat(best.boundary_bytes, piece->boundary_bytes);
    int64_t low = fp_chain_whole(chain).load.weight_bytes / fp_max(best.pieces, 1),
            high = heaviest(pieces);
    while (high - low > high / 32 + 1) {
        int64_t cap = low + (high - low) / 2;
        if (solve(arena, chain, limit, cap, &best, pieces))
            high = heaviest(pieces);
        else
            low = cap;
    }
}
