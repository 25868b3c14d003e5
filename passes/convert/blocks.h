/* A matrix as blocks of small integers, rounded to nearest. Each block has a scale and a zero point
 * that make its codes span its elements and zero. */
#ifndef FP_PASSES_CONVERT_BLOCKS_H
#define FP_PASSES_CONVERT_BLOCKS_H

#include "recipe/build.h"

#define FP_SMALLEST_BLOCK 16
#define FP_LARGEST_BLOCK 256
#define FP_MOST_MEASURED (1 << 22) /* elements; a larger matrix is sampled */

typedef struct {
    int bits;             /* 4 or 8 */
    int size;             /* elements: a power of two from the smallest block to the largest */
    fp_dtype scale_dtype; /* scales are rounded to it before the codes are chosen */
} fp_blocking;

/* Of a K by N matrix whose columns are cut into C blocks. Codes are packed, the low bits first. */
typedef struct {
    fp_ex codes;  /* uint8 [N, C, bytes of a block] */
    fp_ex scales; /* [N, C], in the matrix's dtype */
    fp_ex zeros;  /* uint8 [N, bytes of C codes] */
} fp_blocks;

fp_blocks fp_quantize_blocks(fp_builder *b, fp_ex matrix, fp_blocking blocking);

/* The norm of the error over the matrix's own, found in a few MiB. FP_FAULT if an element or a
 * scale is not finite. */
FP_MUST_USE fp_status fp_blocks_error(fp_arena *arena, fp_ex matrix, fp_blocking blocking,
                                      double *error, fp_error *err);

#endif
