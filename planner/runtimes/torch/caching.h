/* PyTorch's caching allocator on one stream. It gives memory back only when it would otherwise pass
 * its cap, and fails only if that does not help. */
#ifndef FP_PLANNER_RUNTIMES_TORCH_CACHING_H
#define FP_PLANNER_RUNTIMES_TORCH_CACHING_H

#include "base/arena.h"
#include "base/size.h"

typedef struct fp_chunk fp_chunk;
typedef FP_LIST(fp_chunk *) fp_chunks;

/* Starts as {arena, cap_bytes, is_expandable}. */
typedef struct {
    fp_arena *arena;
    int64_t cap_bytes;
    bool is_expandable; /* each pool is one segment, whose pages are mapped as they are needed */

    int64_t reserved_bytes, peak_reserved_bytes;
    int64_t allocated_bytes, peak_allocated_bytes;
    int64_t least_cap_bytes; /* under any cap from here to `cap_bytes`, all would go the same way */

    /* Each has a list for small chunks and one for large. */
    fp_chunks free[2];     /* by size and then address */
    fp_chunks unmapped[2]; /* by address */
    int64_t lowest_address;
    fp_chunk *spare;
} fp_cache;

/* NULL if it is out of memory. `size_bytes` is positive. */
fp_chunk *fp_cache_take(fp_cache *cache, int64_t size_bytes);
void fp_cache_free(fp_cache *cache, fp_chunk *chunk);

#endif
