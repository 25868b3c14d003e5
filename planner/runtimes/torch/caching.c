/* Best fit among cached chunks, which split when taken and merge when freed. */
#include "planner/runtimes/torch/caching.h"

#include <string.h>

#define GRAIN_BYTES 512
#define SMALL_BYTES FP_MIB
/* The addresses of an expandable segment, which no plan runs out of. */
#define RANGE_BYTES (INT64_MAX / page_bytes(true) * page_bytes(true))

typedef enum { TAKEN, FREE, UNMAPPED } chunk_state;

struct fp_chunk {
    int64_t address, size_bytes;
    fp_chunk *below, *above; /* in its segment */
    bool is_large;
    chunk_state state;
};

static int64_t page_bytes(bool is_large)
{
    return is_large ? 20 * FP_MIB : 2 * FP_MIB;
}

static int64_t segment_bytes(int64_t size_bytes)
{
    return size_bytes < 10 * FP_MIB ? page_bytes(size_bytes > SMALL_BYTES)
                                    : fp_round_up(size_bytes, 2 * FP_MIB);
}

static bool sorts_before(const fp_chunk *a, const fp_chunk *b)
{
    return a->state == FREE && a->size_bytes != b->size_bytes ? a->size_bytes < b->size_bytes
                                                              : a->address < b->address;
}

/* The first chunk that does not sort before `key`. */
static size_t find(const fp_chunks *list, const fp_chunk *key)
{
    size_t at = 0;
    for (size_t end = list->count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (sorts_before(list->items[middle], key))
            at = middle + 1;
        else
            end = middle;
    }
    return at;
}

static fp_chunks *list_of(fp_cache *cache, const fp_chunk *chunk)
{
    return &(chunk->state == FREE ? cache->free : cache->unmapped)[chunk->is_large];
}

/* Takes a chunk that is free or unmapped. */
static void delist(fp_cache *cache, fp_chunk *chunk)
{
    fp_chunks *list = list_of(cache, chunk);
    size_t at = find(list, chunk);
    memmove(list->items + at, list->items + at + 1, (--list->count - at) * sizeof chunk);
    chunk->state = TAKEN;
}

static fp_chunk *new_chunk(fp_cache *cache, fp_chunk contents)
{
    fp_chunk *chunk = cache->spare ? cache->spare : FP_NEW(cache->arena, fp_chunk, 1);
    cache->spare = chunk->above;
    *chunk = contents;
    return chunk;
}

static void recycle(fp_cache *cache, fp_chunk *chunk)
{
    chunk->above = cache->spare;
    cache->spare = chunk;
}

static void absorb(fp_cache *cache, fp_chunk *chunk, fp_chunk *neighbour)
{
    if (!neighbour || neighbour->state != chunk->state)
        return;
    delist(cache, neighbour);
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
    recycle(cache, neighbour);
}

/* Makes a taken chunk free or unmapped, and merges it with neighbours that are the same. */
static void enlist(fp_cache *cache, fp_chunk *chunk, chunk_state state)
{
    chunk->state = state;
    absorb(cache, chunk, chunk->below);
    absorb(cache, chunk, chunk->above);
    fp_chunks *list = list_of(cache, chunk);
    size_t at = find(list, chunk);
    FP_PUSH(cache->arena, *list, chunk);
    memmove(list->items + at + 1, list->items + at, (list->count - 1 - at) * sizeof chunk);
    list->items[at] = chunk;
}

/* Shortens a taken chunk, and returns the rest of it, taken too. */
static fp_chunk *split(fp_cache *cache, fp_chunk *chunk, int64_t size_bytes)
{
    fp_chunk *rest =
        new_chunk(cache, (fp_chunk){chunk->address + size_bytes, chunk->size_bytes - size_bytes,
                                    chunk, chunk->above, chunk->is_large});
    if (rest->above)
        rest->above->below = rest;
    chunk->above = rest;
    chunk->size_bytes = size_bytes;
    return rest;
}

static bool has_room_for(fp_cache *cache, int64_t size_bytes)
{
    int64_t total_bytes = fp_add_sat(cache->reserved_bytes, size_bytes);
    if (total_bytes > cache->cap_bytes || total_bytes == INT64_MAX)
        return false;
    cache->least_cap_bytes = fp_max(cache->least_cap_bytes, total_bytes);
    return true;
}

static bool reserve(fp_cache *cache, int64_t size_bytes)
{
    if (!has_room_for(cache, size_bytes))
        return false;
    cache->reserved_bytes += size_bytes;
    cache->peak_reserved_bytes = fp_max(cache->peak_reserved_bytes, cache->reserved_bytes);
    return true;
}

/* The driver hands out segments at falling addresses. */
static fp_chunk *add_segment(fp_cache *cache, int64_t size_bytes)
{
    if (!reserve(cache, segment_bytes(size_bytes)))
        return NULL;
    cache->lowest_address = fp_add_sat(cache->lowest_address, -segment_bytes(size_bytes));
    return new_chunk(cache, (fp_chunk){cache->lowest_address, segment_bytes(size_bytes),
                                       .is_large = size_bytes > SMALL_BYTES});
}

/* The lowest run of free and unmapped chunks that is long enough; NULL if there is none. */
static fp_chunk *find_room(const fp_chunks *unmapped, int64_t size_bytes)
{
    FP_EACH (gap, *unmapped) {
        fp_chunk *first = (*gap)->below && (*gap)->below->state == FREE ? (*gap)->below : *gap;
        for (const fp_chunk *c = first; c && c->state != TAKEN; c = c->above)
            if (c->address + c->size_bytes - first->address >= size_bytes)
                return first;
    }
    return NULL;
}

/* Maps pages until a free chunk is large enough. Under set_per_process_memory_fraction, PyTorch
 * first asks for room for a whole segment, so a plan that fits does so under that too. */
static fp_chunk *expand_segment(fp_cache *cache, int64_t size_bytes)
{
    bool is_large = size_bytes > SMALL_BYTES;
    if (!cache->unmapped[is_large].items)
        enlist(cache, new_chunk(cache, (fp_chunk){0, RANGE_BYTES, .is_large = is_large}), UNMAPPED);
    fp_chunk *chunk = find_room(&cache->unmapped[is_large], size_bytes);
    if (!chunk || !has_room_for(cache, segment_bytes(size_bytes)))
        return NULL;
    while (chunk->state == UNMAPPED || chunk->size_bytes < size_bytes) {
        int64_t missing_bytes = size_bytes - (chunk->state == FREE ? chunk->size_bytes : 0);
        chunk = chunk->state == FREE ? chunk->above : chunk;
        int64_t pages_bytes =
            fp_min(chunk->size_bytes, fp_round_up(missing_bytes, page_bytes(is_large)));
        if (!reserve(cache, pages_bytes))
            return NULL;
        delist(cache, chunk);
        if (pages_bytes < chunk->size_bytes)
            enlist(cache, split(cache, chunk, pages_bytes), UNMAPPED);
        enlist(cache, chunk, FREE);
    }
    delist(cache, chunk);
    return chunk;
}

/* Gives back the whole pages inside a free chunk. */
static void unmap_pages(fp_cache *cache, fp_chunk *chunk)
{
    int64_t page = page_bytes(chunk->is_large), begin = fp_round_up(chunk->address, page);
    int64_t pages_bytes = (chunk->address + chunk->size_bytes) / page * page - begin;
    if (pages_bytes <= 0)
        return;
    delist(cache, chunk);
    if (begin > chunk->address) {
        chunk = split(cache, chunk, begin - chunk->address);
        enlist(cache, chunk->below, FREE);
    }
    if (pages_bytes < chunk->size_bytes)
        enlist(cache, split(cache, chunk, pages_bytes), FREE);
    enlist(cache, chunk, UNMAPPED);
    cache->reserved_bytes -= pages_bytes;
}

static void release_idle(fp_cache *cache, const fp_chunks *list)
{
    fp_arena *scratch = fp_arena_child(cache->arena);
    fp_chunks idle = {FP_COPY(scratch, list->items, list->count), list->count};
    FP_EACH (chunk, idle) {
        if (cache->is_expandable) {
            unmap_pages(cache, *chunk);
        } else if (!(*chunk)->below && !(*chunk)->above) {
            cache->reserved_bytes -= (*chunk)->size_bytes;
            delist(cache, *chunk);
            recycle(cache, *chunk);
        }
    }
    fp_arena_free(scratch);
}

static fp_chunk *take_new(fp_cache *cache, int64_t size_bytes)
{
    fp_chunk *(*grow)(fp_cache *, int64_t) = cache->is_expandable ? expand_segment : add_segment;
    fp_chunk *chunk = grow(cache, size_bytes);
    if (chunk)
        return chunk;
    release_idle(cache, &cache->free[false]);
    release_idle(cache, &cache->free[true]);
    return grow(cache, size_bytes);
}

static int64_t size_if_expanded(const fp_chunk *chunk)
{
    bool can_expand = chunk->above && chunk->above->state == UNMAPPED;
    return chunk->size_bytes + (can_expand ? chunk->above->size_bytes : 0);
}

/* A chunk that could expand counts as that much larger, so it is passed over for the next. */
static fp_chunk *take_cached(fp_cache *cache, int64_t size_bytes)
{
    const fp_chunks *list = &cache->free[size_bytes > SMALL_BYTES];
    size_t at = find(list, &(fp_chunk){INT64_MIN, size_bytes});
    if (at == list->count)
        return NULL;
    while (at + 1 < list->count &&
           size_if_expanded(list->items[at + 1]) < size_if_expanded(list->items[at]))
        at++;
    fp_chunk *chunk = list->items[at];
    delist(cache, chunk);
    return chunk;
}

fp_chunk *fp_cache_take(fp_cache *cache, int64_t size_bytes)
{
    size_bytes = fp_round_up(size_bytes, GRAIN_BYTES);
    fp_chunk *chunk = take_cached(cache, size_bytes);
    if (!chunk && !(chunk = take_new(cache, size_bytes)))
        return NULL;
    int64_t most_waste_bytes = chunk->is_large && !cache->is_expandable ? SMALL_BYTES : 0;
    if (chunk->size_bytes - size_bytes > most_waste_bytes)
        enlist(cache, split(cache, chunk, size_bytes), FREE);
    cache->allocated_bytes += chunk->size_bytes;
    cache->peak_allocated_bytes = fp_max(cache->peak_allocated_bytes, cache->allocated_bytes);
    return chunk;
}

void fp_cache_free(fp_cache *cache, fp_chunk *chunk)
{
    cache->allocated_bytes -= chunk->size_bytes;
    enlist(cache, chunk, FREE);
}
