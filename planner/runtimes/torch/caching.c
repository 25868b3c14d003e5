/* Best fit among cached chunks, which split when taken and merge when freed. */
#include "planner/runtimes/torch/caching.h"

#include <string.h>

#define GRAIN_BYTES 512
#define SMALL_BYTES FP_MIB

struct fp_chunk {
    int64_t address, size_bytes;
    fp_chunk *below, *above; /* in its segment */
    bool is_large, is_free;
};

static int64_t segment_bytes(int64_t size_bytes)
{
    if (size_bytes <= SMALL_BYTES)
        return 2 * FP_MIB;
    return size_bytes < 10 * FP_MIB ? 20 * FP_MIB : fp_round_up(size_bytes, 2 * FP_MIB);
}

/* The first chunk that does not sort before this size and address. */
static size_t find(const fp_chunks *pool, int64_t size_bytes, int64_t address)
{
    size_t at = 0;
    for (size_t end = pool->count; at < end;) {
        size_t middle = at + (end - at) / 2;
        const fp_chunk *c = pool->items[middle];
        if (c->size_bytes != size_bytes ? c->size_bytes < size_bytes : c->address < address)
            at = middle + 1;
        else
            end = middle;
    }
    return at;
}

static void enlist(fp_cache *cache, fp_chunk *chunk)
{
    fp_chunks *pool = &cache->pools[chunk->is_large];
    size_t at = find(pool, chunk->size_bytes, chunk->address);
    FP_PUSH(cache->arena, *pool, chunk);
    memmove(pool->items + at + 1, pool->items + at, (pool->count - 1 - at) * sizeof chunk);
    pool->items[at] = chunk;
    chunk->is_free = true;
}

static fp_chunk *delist(fp_chunks *pool, size_t at)
{
    fp_chunk *chunk = pool->items[at];
    memmove(pool->items + at, pool->items + at + 1, (--pool->count - at) * sizeof chunk);
    chunk->is_free = false;
    return chunk;
}

static fp_chunk *new_chunk(fp_cache *cache, fp_chunk contents)
{
    fp_chunk *chunk = cache->spare ? cache->spare : FP_NEW(cache->arena, fp_chunk, 1);
    cache->spare = chunk->above;
    *chunk = contents;
    return chunk;
}

/* The driver hands out segments at falling addresses. */
static fp_chunk *new_segment(fp_cache *cache, int64_t size_bytes)
{
    cache->reserved_bytes = fp_add_sat(cache->reserved_bytes, segment_bytes(size_bytes));
    return new_chunk(cache, (fp_chunk){-cache->reserved_bytes, segment_bytes(size_bytes),
                                       .is_large = size_bytes > SMALL_BYTES});
}

fp_chunk *fp_cache_take(fp_cache *cache, int64_t size_bytes)
{
    if (size_bytes <= 0)
        return NULL;
    size_bytes = fp_round_up(size_bytes, GRAIN_BYTES);
    fp_chunks *pool = &cache->pools[size_bytes > SMALL_BYTES];
    size_t at = find(pool, size_bytes, INT64_MIN);
    fp_chunk *chunk = at < pool->count ? delist(pool, at) : new_segment(cache, size_bytes);
    int64_t rest_bytes = chunk->size_bytes - size_bytes;
    if (rest_bytes > (chunk->is_large ? SMALL_BYTES : 0)) {
        fp_chunk *rest = new_chunk(cache, (fp_chunk){chunk->address + size_bytes, rest_bytes, chunk,
                                                     chunk->above, chunk->is_large});
        if (rest->above)
            rest->above->below = rest;
        chunk->above = rest;
        chunk->size_bytes = size_bytes;
        enlist(cache, rest);
    }
    cache->allocated_bytes = fp_add_sat(cache->allocated_bytes, chunk->size_bytes);
    cache->peak_allocated_bytes = fp_max(cache->peak_allocated_bytes, cache->allocated_bytes);
    return chunk;
}

static void absorb(fp_cache *cache, fp_chunk *chunk, fp_chunk *neighbour)
{
    if (!neighbour || !neighbour->is_free)
        return;
    fp_chunks *pool = &cache->pools[chunk->is_large];
    delist(pool, find(pool, neighbour->size_bytes, neighbour->address));
    chunk->size_bytes += neighbour->size_bytes;
    if (neighbour == chunk->below) {
        chunk->address = neighbour->address;
        chunk->below = neighbour->below;
    } else {
        chunk->above = neighbour->above;
    }
    if (chunk->below)
        chunk->below->above = chunk;
    if (chunk->above)
        chunk->above->below = chunk;
    neighbour->above = cache->spare;
    cache->spare = neighbour;
}

void fp_cache_free(fp_cache *cache, fp_chunk *chunk)
{
    if (!chunk)
        return;
    cache->allocated_bytes -= chunk->size_bytes;
    absorb(cache, chunk, chunk->below);
    absorb(cache, chunk, chunk->above);
    enlist(cache, chunk);
}
