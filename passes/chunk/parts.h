/* What the files of this folder build with. As in rewrite.h, NULL passes through. */
#ifndef FP_PASSES_CHUNK_PARTS_H
#define FP_PASSES_CHUNK_PARTS_H

#include "passes/chunk/chunk.h"

/* parts.c */

/* A node for a meaning, whose result has the meaning's `result` as its type. */
fp_value *fp_chunk_make(const fp_chunker *chunker, const char *role, fp_meaning *meaning);
/* Notes, for the pictures, that the nodes made since the last call are the piece with this index,
 * or with FP_NO_SIZE that they prepare or join the pieces. */
void fp_chunk_mark(const fp_chunker *chunker, int64_t index);
/* Gives a new value a type that is simpler than the one its rule would find. */
void fp_chunk_set_type(fp_value *value, fp_type type);
/* `type` with another size along one axis. */
fp_type fp_chunk_resized(const fp_chunker *chunker, const fp_type *type, int axis, fp_dim size);
fp_value *fp_chunk_reshape(const fp_chunker *chunker, fp_value *x, int rank, const fp_dim *dims);
fp_value *fp_chunk_transpose(const fp_chunker *chunker, fp_value *x, fp_shape order);
/* Some rows of an axis, which lie within it; or with FP_WHOLE, all of `x`. A slice that is `apart`
 * looks like no other to a runtime that merges equal nodes. */
fp_value *fp_chunk_slice(const fp_chunker *chunker, fp_value *x, int axis, fp_bounds rows,
                         bool apart);
/* Ends an edit that was not refused: `value` becomes the first result of the node that it is at. */
bool fp_chunk_finish(const fp_chunker *chunker, fp_edit outer, fp_value *value);

/* totals.c. Pieces are added up in at least float32. */

/* Adds a piece's share to a sum, a mean or a product. `total` is NULL at first. */
fp_value *fp_add_share(const fp_chunker *chunker, const fp_meaning *whole, fp_value *total,
                       fp_value *x, fp_value *weight);
fp_value *fp_finish_total(const fp_chunker *chunker, const fp_meaning *whole, fp_value *total);

/* A group or instance norm as x * gain + shift, with numbers for each channel of each sample. A
 * batch norm by a mean of 0 and a variance of 1 does that in one kernel, and in float32. */
typedef struct {
    fp_meaning norm;
    fp_value *guess, *sums; /* while pieces are being added */
    fp_value *gain, *shift, *zeros, *ones;
} fp_statistics;

/* `sample` is some of the norm's operand, and is not empty. */
fp_statistics fp_begin_statistics(const fp_chunker *chunker, const fp_node *norm, fp_value *sample);
/* A piece may have split one of the axes after the channels in two. */
void fp_add_statistics(const fp_chunker *chunker, fp_statistics *statistics, fp_value *piece);
void fp_finish_statistics(const fp_chunker *chunker, fp_statistics *statistics);
fp_value *fp_apply_statistics(const fp_chunker *chunker, const fp_statistics *statistics,
                              fp_value *piece);

/* piece.c */

typedef struct {
    const fp_chunker *c;
    const fp_region *region;
    int64_t pieces;
    fp_dims *d;
    fp_dim units, own, cut;    /* in all; of one piece; and outside its window */
    fp_statistics *statistics; /* by member */
    fp_value *unknown;         /* a truth that is known only at run time, once one is needed */
    fp_map *hidden;            /* what stands for each weight that is hidden */

    /* Of the present piece. */
    int64_t piece;
    uint32_t pass;   /* or 0 for the region's result */
    fp_dim front;    /* units before its window */
    fp_map *copies;  /* by value and axis */
    fp_value *token; /* a truth that is known once the piece before is done; or NULL */
    fp_map *waiting; /* the values that depend on that */
} fp_unrolling;

fp_unrolling fp_begin_unrolling(const fp_chunker *chunker, const fp_region *region, int64_t pieces);
/* Copies the members that a pass runs. Without one that is all of them, but for a last that sums.
 */
void fp_compute_piece(fp_unrolling *u, int64_t piece, uint32_t pass);
/* Of a value that the piece has computed or may read: all that its window covers; where its own
 * rows lie in the whole; and those rows. If `outer` is not 1, they come with that as a new axis. */
fp_value *fp_piece_window(const fp_unrolling *u, fp_value *value, fp_slicing slicing);
fp_bounds fp_piece_bounds(const fp_unrolling *u, const fp_value *value, fp_slicing slicing);
fp_value *fp_piece_rows(const fp_unrolling *u, fp_value *value, fp_slicing slicing);

/* guards.c. The last two may change the `inputs` that a member's copy will have. */

/* Ends the piece, of which `last` is the last value to be made. */
void fp_end_piece(fp_unrolling *u, fp_value *last);
/* True if the copy will wait for the piece before. */
bool fp_make_wait(const fp_unrolling *u, const fp_member *member, fp_value **inputs);
void fp_hide_weights(fp_unrolling *u, const fp_member *member, fp_value **inputs);

#endif
