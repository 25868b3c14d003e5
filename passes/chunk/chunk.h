/* Rewrites regions so that they run in pieces. planner/chunk/ chooses them. */
#ifndef FP_PASSES_CHUNK_CHUNK_H
#define FP_PASSES_CHUNK_CHUNK_H

#include "ops/kinds/region.h"
#include "passes/rewrite.h"

typedef struct {
    fp_pass *p;
    fp_sizer *sizer;
    bool writes_in_place; /* pieces are copied into the result, and not joined at the end */
    int64_t number;       /* of the region at hand, in the plan's list */
} fp_chunker;

/* Puts `pieces` copies of the region in the place of its last node. False if the dialect could not
 * say something: the graph is then of no use. */
bool fp_chunk_region(const fp_chunker *chunker, const fp_region *region, int64_t pieces);
/* After the last region: stores the new constants, and drops what nothing reads any longer. */
FP_MUST_USE fp_status fp_chunk_tidy(const fp_chunker *chunker);

/* What the files of this folder share. As in rewrite.h, NULL passes through. */

/* A node for a meaning, whose result has the meaning's `result` as its type. */
fp_value *fp_chunk_make(const fp_chunker *chunker, const char *role, fp_meaning *meaning);
/* Notes, for the pictures, that the nodes made since the last call are the piece with this index,
 * or with FP_NO_SIZE that they prepare or join the pieces. */
void fp_chunk_mark(const fp_chunker *chunker, int64_t index);
/* Gives a new value a type that is simpler than the one its rule would find. */
void fp_chunk_set_type(fp_value *value, fp_type type);
/* `type` with another size along one axis. */
fp_type fp_chunk_resized(const fp_chunker *chunker, const fp_type *type, int axis, fp_dim size);
/* The rows from `start` up to `end`, which lie within the axis. */
fp_value *fp_chunk_slice(const fp_chunker *chunker, fp_value *x, int axis, fp_dim start,
                         fp_dim end);

/* A norm over the axis that is cut, as a scale and shift: (x - mean) * factors + shift. */
typedef struct {
    fp_value *mean, *factors, *shift;
} fp_statistics;

/* Takes them of the norm's whole operand, in pieces of its own. */
fp_statistics fp_take_statistics(const fp_chunker *chunker, const fp_node *node, int axis,
                                 int64_t pieces);
fp_value *fp_apply_statistics(const fp_chunker *chunker, const fp_statistics *statistics,
                              fp_value *piece);

#endif
