/* Smaller pieces need smaller slots, which leaves room for more of them to stay. So the chain is
 * cut under a falling cap on a piece's weights. A piece above the cap, such as one with an
 * embedding table, is resident if there is room, so that it does not widen the slots. */
#include "planner/compile/stream.h"

#include <math.h>

enum {
    MOST_PIECES = 256,    /* each is a file to open and a graph to call */
    SMALLEST_SHARE = 128, /* no cap is below this part of the weights */
};

/* Times are rough, and a few more bytes are worth far fewer pieces. */
static const double TIME_TOLERANCE = 1.03, BYTES_TOLERANCE = 1.02;
static const double LEAST_SPEEDUP = 1.1; /* for which to cut again, if no fewer bytes move */
static const double EQUAL_GAIN = 1e-3;   /* as a part of a piece's own time on the bus */

typedef struct {
    int64_t weight_bytes, written_bytes;
    double seconds;
} cost;

/* One way to cut the chain. */
typedef struct {
    const cost *costs;
    size_t count;
    int64_t slot_bytes;
    int64_t room_bytes; /* what is left for resident pieces */
    bool *is_resident;
} cutting;

/* A copy needs the bus and its slot to be free. A piece needs its copy, and the piece before. */
static double call_seconds(const cutting *cut, double speed)
{
    double bus = 0, processor = 0, free_at[FP_STREAM_SLOTS] = {0};
    fp_slots slots = {0};
    for (size_t i = 0; i < cut->count; i++) {
        cost piece = cut->costs[i];
        if (cut->is_resident[i]) {
            processor += piece.seconds;
            continue;
        }
        slots = fp_next_slots(slots, FP_STREAM_SLOTS, piece.weight_bytes > cut->slot_bytes);
        for (int slot = slots.first; slot < slots.end; slot++)
            bus = fmax(bus, free_at[slot]);
        bus += (double)piece.weight_bytes / speed;
        processor = fmax(processor, bus) + piece.seconds + (double)piece.written_bytes / speed;
        for (int slot = slots.first; slot < slots.end; slot++)
            free_at[slot] = processor;
    }
    return processor;
}

/* The piece that saves most time for its size, and of about equal ones the largest; or -1. */
static int best_to_keep(const cutting *cut, double speed)
{
    int best = -1;
    double seconds = call_seconds(cut, speed), most = -INFINITY;
    for (size_t i = 0; i < cut->count; i++) {
        int64_t bytes = cut->costs[i].weight_bytes;
        if (cut->is_resident[i] || bytes > cut->room_bytes)
            continue;
        cut->is_resident[i] = true;
        double gain = (seconds - call_seconds(cut, speed)) * speed / (double)bytes;
        cut->is_resident[i] = false;
        if (gain > most + EQUAL_GAIN ||
            (gain > most - EQUAL_GAIN && bytes > cut->costs[best].weight_bytes)) {
            most = gain;
            best = (int)i;
        }
    }
    return best;
}

/* Keeps the pieces that are larger than a slot. While they have no room, the smallest of them
 * stream instead, and take both slots. False if even that leaves no room. */
static bool make_slots(cutting *cut)
{
    for (int64_t streamed_bytes = cut->slot_bytes;;) {
        int64_t kept_bytes = 0, next_bytes = INT64_MAX;
        for (size_t i = 0; i < cut->count; i++) {
            int64_t bytes = cut->costs[i].weight_bytes;
            cut->is_resident[i] = bytes > streamed_bytes || bytes == 0;
            if (bytes > streamed_bytes) {
                kept_bytes = fp_add_sat(kept_bytes, bytes);
                next_bytes = fp_min(next_bytes, bytes);
            }
        }
        cut->slot_bytes = fp_max(cut->slot_bytes, fp_ceil_div(streamed_bytes, FP_STREAM_SLOTS));
        int64_t taken_bytes = fp_add_sat(kept_bytes, fp_mul_sat(FP_STREAM_SLOTS, cut->slot_bytes));
        if (taken_bytes <= cut->room_bytes) {
            cut->room_bytes -= taken_bytes;
            return true;
        }
        if (kept_bytes == 0)
            return false;
        streamed_bytes = next_bytes;
    }
}

/* It chooses for a bus that only just keeps up with the arithmetic, whatever the real one does.
 * There the resident pieces must lie evenly among the others, and that serves any other bus too. */
static void fill_room(cutting *cut)
{
    double seconds = 0, streamed_bytes = -(double)cut->room_bytes;
    for (size_t i = 0; i < cut->count; i++) {
        seconds += cut->costs[i].seconds;
        streamed_bytes += cut->is_resident[i] ? 0 : (double)cut->costs[i].weight_bytes;
    }
    double speed = fmax(streamed_bytes, 1) / seconds;
    for (int best; (best = best_to_keep(cut, speed)) >= 0;) {
        cut->is_resident[best] = true;
        cut->room_bytes -= cut->costs[best].weight_bytes;
    }
}

static cost *costs_of(fp_arena *arena, const fp_stream_problem *p, fp_subchains pieces)
{
    cost *costs = FP_NEW(arena, cost, pieces.count), *each = costs;
    FP_EACH (piece, pieces) {
        each->weight_bytes = piece->load.weight_bytes;
        for (int step = piece->first; step < piece->end; step++) {
            each->written_bytes = fp_add_sat(each->written_bytes, p->written_bytes[step]);
            each->seconds += p->step_seconds[step];
        }
        each++;
    }
    return costs;
}

/* A view of a weight takes no memory, until it outlives its piece's turn and is copied. */
static int64_t copied_view_bytes(const fp_chain *chain, fp_subchains pieces)
{
    int64_t bytes = 0;
    const fp_subchain *piece = pieces.items;
    FP_EACH (tensor, chain->tensors) {
        while (piece->end <= tensor->made)
            piece++;
        if (tensor->views_weight && tensor->last_read >= piece->end)
            bytes = fp_add_sat(bytes, tensor->size_bytes);
    }
    return bytes;
}

static int64_t activation_bytes(const fp_stream_problem *p, fp_subchains pieces)
{
    int64_t most = 0, uncut = fp_chain_whole(p->chain).load.activation_bytes;
    FP_EACH (piece, pieces)
        most = fp_max(most, piece->load.activation_bytes);
    return p->frees_inputs ? fp_min(most, fp_add_sat(uncut, copied_view_bytes(p->chain, pieces)))
                           : most;
}

static int64_t moved_bytes(const fp_streaming *way)
{
    return fp_add_sat(way->streamed_bytes, way->written_bytes);
}

/* Fills in what follows from the resident set, but for the time of a call. */
static void add_up(const fp_stream_problem *p, const cost *costs, fp_streaming *way)
{
    for (size_t i = 0; i < way->pieces.count; i++) {
        way->compute_seconds += costs[i].seconds;
        if (way->is_resident[i]) {
            way->resident_bytes = fp_add_sat(way->resident_bytes, costs[i].weight_bytes);
            continue;
        }
        way->slot_bytes = fp_max(way->slot_bytes, costs[i].weight_bytes);
        way->streamed_bytes = fp_add_sat(way->streamed_bytes, costs[i].weight_bytes);
        way->written_bytes = fp_add_sat(way->written_bytes, costs[i].written_bytes);
    }
    way->copy_seconds = (double)moved_bytes(way) / p->bus_bytes_per_second;
}

static fp_streaming way_of(fp_arena *arena, const fp_stream_problem *p, fp_subchains pieces,
                           int slots)
{
    return (fp_streaming){pieces, FP_NEW(arena, bool, pieces.count), slots,
                          .activation_bytes = activation_bytes(p, pieces)};
}

static fp_streaming one_at_a_time(fp_arena *arena, const fp_stream_problem *p, fp_subchains pieces)
{
    fp_streaming way = way_of(arena, p, pieces, 1);
    add_up(p, costs_of(arena, p, pieces), &way);
    way.call_seconds = way.copy_seconds + way.compute_seconds;
    return way;
}

typedef struct {
    fp_limit limit;
    int64_t cap_bytes;
} capped;

static bool fits_cap(const void *context, fp_load load)
{
    const capped *c = context;
    return load.weight_bytes <= c->cap_bytes && c->limit.fits(c->limit.context, load);
}

typedef FP_LIST(fp_streaming) ways;

/* Adds the way to stream under this cap, if there is one. Returns the largest piece within the cap,
 * or 0 if no lower cap is worth trying. */
static int64_t try_cap(fp_arena *arena, const fp_stream_problem *p, int64_t cap_bytes, ways *found)
{
    fp_subchains pieces;
    fp_partition(arena, p->chain, (fp_limit){fits_cap, &(capped){p->limit, cap_bytes}}, &pieces);
    int64_t slot_bytes = 0;
    bool all_fit = true;
    FP_EACH (piece, pieces) {
        all_fit &= p->limit.fits(p->limit.context, piece->load);
        if (piece->load.weight_bytes <= cap_bytes)
            slot_bytes = fp_max(slot_bytes, piece->load.weight_bytes);
    }
    if (pieces.count > MOST_PIECES || slot_bytes == 0)
        return 0;
    fp_streaming way = way_of(arena, p, pieces, FP_STREAM_SLOTS);
    cutting cut = {costs_of(arena, p, pieces), pieces.count, slot_bytes,
                   p->room_bytes - way.activation_bytes, way.is_resident};
    if (all_fit && make_slots(&cut)) {
        fill_room(&cut);
        add_up(p, cut.costs, &way);
        way.slot_bytes = fp_min(way.slot_bytes, cut.slot_bytes);
        way.call_seconds = call_seconds(&cut, p->bus_bytes_per_second);
        FP_PUSH(arena, *found, way);
    }
    return slot_bytes;
}

/* They come with the fewest pieces first. */
static fp_streaming best_of(ways found)
{
    double seconds = INFINITY, bytes = INFINITY;
    FP_EACH (way, found)
        seconds = fmin(seconds, TIME_TOLERANCE * way->call_seconds);
    FP_EACH (way, found)
        if (way->call_seconds <= seconds)
            bytes = fmin(bytes, BYTES_TOLERANCE * (double)moved_bytes(way));
    FP_EACH (way, found)
        if (way->call_seconds <= seconds && (double)moved_bytes(way) <= bytes)
            return *way;
    return found.items[0];
}

fp_streaming fp_stream(fp_arena *arena, const fp_stream_problem *p, fp_subchains pieces)
{
    ways found = {0};
    FP_PUSH(arena, found, one_at_a_time(arena, p, pieces));
    fp_load whole = fp_chain_whole(p->chain).load;
    int64_t room_bytes = fp_max(p->room_bytes, 0) - whole.activation_bytes;
    int64_t least_bytes = whole.weight_bytes / SMALLEST_SHARE;
    for (int64_t cap = room_bytes / FP_STREAM_SLOTS; cap > least_bytes;) {
        int64_t slot_bytes = try_cap(arena, p, cap, &found);
        cap = slot_bytes - slot_bytes / 4 - 1;
    }
    fp_streaming plain = found.items[0], best = best_of(found);
    bool gains = moved_bytes(&best) < moved_bytes(&plain) ||
                 LEAST_SPEEDUP * best.call_seconds < plain.call_seconds;
    return gains ? best : plain;
}
