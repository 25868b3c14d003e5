/* onnxruntime's arena: best fit with coalescing, in regions that it never gives back. */
#ifndef FP_PLANNER_RUNTIMES_ONNXRUNTIME_BFC_H
#define FP_PLANNER_RUNTIMES_ONNXRUNTIME_BFC_H

#include "base/arena.h"
#include "base/size.h"

typedef struct fp_bfc_chunk fp_bfc_chunk;

typedef enum {
    FP_BFC_DOUBLING,
    FP_BFC_AS_REQUESTED,
    FP_BFC_OFF, /* each request is a region of its own, which goes back when it is freed */
} fp_bfc_growth;

/* Starts as {arena, growth, cap_bytes}. */
typedef struct {
    fp_arena *arena;
    fp_bfc_growth growth;
    int64_t cap_bytes; /* a region is made smaller to stay under this, where that would do */

    int64_t reserved_bytes, peak_reserved_bytes;
    int64_t allocated_bytes, peak_allocated_bytes;
    int64_t resident_bytes, peak_resident_bytes; /* pages touched, and the arena's own tables */

    int64_t next_region_bytes;
    FP_LIST(fp_bfc_chunk *) free; /* by size and then address */
} fp_bfc;

/* NULL for no bytes. It goes over the cap rather than fail. */
fp_bfc_chunk *fp_bfc_take(fp_bfc *bfc, int64_t size_bytes);
bool fp_bfc_has_room(const fp_bfc *bfc, int64_t size_bytes);
/* Says that the first so many bytes of a chunk are written. Both allow NULL. */
void fp_bfc_touch(fp_bfc *bfc, const fp_bfc_chunk *chunk, int64_t size_bytes);
void fp_bfc_free(fp_bfc *bfc, fp_bfc_chunk *chunk);

#endif
