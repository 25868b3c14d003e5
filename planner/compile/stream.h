/* Chooses how weights stream through a card that cannot hold them all. It sees sizes, costs and
 * steps, never a graph.
 *
 * A fixed set of pieces is resident. The others take turns in two slots: one is filled while the
 * piece in the other runs. A piece that is larger than a slot takes both. Every call goes through
 * the pieces in the same order, so evicting the least recently used would evict each just before it
 * is needed. */
#ifndef FP_PLANNER_COMPILE_STREAM_H
#define FP_PLANNER_COMPILE_STREAM_H

#include "planner/compile/partition.h"

enum { FP_STREAM_SLOTS = 2 };

typedef struct {
    const fp_chain *chain;
    fp_limit limit;               /* which each piece must meet by itself */
    const double *step_seconds;   /* of arithmetic */
    const int64_t *written_bytes; /* by step: of the weights first read there, those that change */
    double bus_bytes_per_second;
    int64_t room_bytes; /* for resident pieces, slots and activations */
    bool frees_inputs;  /* a piece frees each input after its last reader, as the whole does */
} fp_stream_problem;

typedef struct {
    fp_subchains pieces;
    bool *is_resident; /* by piece */
    int slots;         /* 1 if the pieces are loaded one at a time, with no copying ahead */
    int64_t slot_bytes, resident_bytes, activation_bytes;
    int64_t streamed_bytes, written_bytes; /* what a call copies to the card, and back */
    double copy_seconds, compute_seconds, call_seconds;
} fp_streaming;

/* The slots from `first` up to `end`. */
typedef struct {
    int first, end;
} fp_slots;

/* Those of the streamed piece that follows one in `last`. A call begins with `last` all zero. */
static inline fp_slots fp_next_slots(fp_slots last, int count, bool is_large)
{
    return is_large ? (fp_slots){0, count} : (fp_slots){last.end % count, last.end % count + 1};
}

/* Of the ways that are nearly the fastest, one that moves nearly the fewest bytes, in as few pieces
 * as that allows. `pieces` meet the limit, and are loaded one at a time if nothing is better. */
fp_streaming fp_stream(fp_arena *arena, const fp_stream_problem *problem, fp_subchains pieces);

#endif
