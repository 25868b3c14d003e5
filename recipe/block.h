/* Evaluates one block of a recipe from loaded parts of its leaves.
 *
 * The planner runs this same code with no back end, to learn what a block will take. */
#ifndef FP_RECIPE_BLOCK_H
#define FP_RECIPE_BLOCK_H

#include "base/arena.h"
#include "recipe/backend.h"

/* Strided elements in a back end's memory. The address is a number since, in a dry run and on a
 * device, there is nothing at it that the host could point to. */
typedef struct {
    uintptr_t address;
    int rank;
    int64_t dims[FP_MAX_RANK];
    int64_t strides[FP_MAX_RANK]; /* in bytes */
} fp_array;

/* A box of an expression that is at hand. */
typedef struct {
    const fp_expr *expr;
    fp_box box;
    fp_array array;
} fp_held;

/* What was asked of the back end, for the planner's estimates. */
typedef struct {
    double calls;
    double rows, elements; /* of loops; elements of slow functions count several times */
    double flops, packed;  /* of products: arithmetic, and operand elements */
    double nanoseconds;    /* of host functions */
    int64_t blas_bytes;    /* the most that one product needs packed */
} fp_effort;

typedef struct {
    fp_backend *backend; /* NULL for a dry run */
    bool is_device;
    uintptr_t scratch;
    int64_t scratch_bytes;
    int64_t used_bytes; /* past scratch_bytes, the block is too large and nothing more is run */
    fp_effort effort;
    /* The loads come first; results within the current block follow, and are found again. */
    int load_count, held_count;
    fp_held *held;
    /* For a recipe that carries, the state of the block's lines; else its rank is 0. A block works
     * on a copy, since it may turn out too large and be done again. */
    fp_array carry, next_carry;
} fp_evaluator;

/* For dry runs, until it is given a back end, of recipes with a `tree_size` up to this. */
fp_evaluator *fp_evaluator_new(fp_arena *arena, int tree_size);

/* Dense and row-major, at address 0. */
fp_array fp_array_dense(const int64_t *dims, int rank, fp_dtype dtype);
/* The part `inner` of an array that holds the box `outer`. */
fp_array fp_array_part(const fp_array *array, const fp_box *outer, const fp_box *inner);
/* Room in scratch, aligned for any back end. */
int64_t fp_scratch_bytes(int64_t count, fp_dtype dtype);

/* Computes `box` of `root` into `out`, over one chunk of its inner axes: setting it for the first
 * chunk, accumulating for the others. False, with nothing accumulated, if scratch is too small. */
bool fp_block_compute(fp_evaluator *e, const fp_expr *root, const fp_box *box, const fp_box *chunk,
                      bool is_first, const fp_array *out);

#endif
