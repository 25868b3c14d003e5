#include "base/map.h"

#include <string.h>

#define uthash_malloc(bytes) fp_alloc(map->arena, 1, bytes)
#define uthash_free(memory, bytes) ((void)0)
#include <uthash.h>

typedef struct {
    UT_hash_handle hh;
    void *pointer;
    char key[];
} entry;

struct fp_map {
    fp_arena *arena;
    entry *entries;
};

fp_map *fp_map_new(fp_arena *arena)
{
    fp_map *map = FP_NEW(arena, fp_map, 1);
    map->arena = arena;
    return map;
}

static unsigned hash_of(const void *key, size_t key_bytes)
{
    unsigned hash;
    HASH_VALUE(key, key_bytes, hash);
    return hash;
}

static entry *find(const fp_map *map, const void *key, size_t key_bytes, unsigned hash)
{
    entry *found;
    HASH_FIND_BYHASHVALUE(hh, map->entries, key, key_bytes, hash, found);
    return found;
}

/* uthash waits for a chain of ten. In a table larger than the cache, each link is a miss. */
static void keep_chains_short(fp_map *map)
{
    UT_hash_table *table = map->entries->hh.tbl;
    if (table->num_items > table->num_buckets)
        HASH_EXPAND_BUCKETS(hh, table, unused);
}

void *fp_map_get(const fp_map *map, const void *key, size_t key_bytes)
{
    entry *found = find(map, key, key_bytes, hash_of(key, key_bytes));
    return found ? found->pointer : NULL;
}

void **fp_map_slot(fp_map *map, const void *key, size_t key_bytes)
{
    unsigned hash = hash_of(key, key_bytes);
    entry *found = find(map, key, key_bytes, hash);
    if (!found) {
        found = fp_alloc(map->arena, sizeof *found + key_bytes, 1);
        memcpy(found->key, key, key_bytes);
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, map->entries, found->key, key_bytes, hash, found);
        keep_chains_short(map);
    }
    return &found->pointer;
}

void *fp_map_get_text(const fp_map *map, const char *key)
{
    return fp_map_get(map, key, strlen(key));
}

void **fp_map_slot_text(fp_map *map, const char *key)
{
    return fp_map_slot(map, key, strlen(key));
}

void *fp_map_get_pointer(const fp_map *map, const void *key)
{
    return fp_map_get(map, &key, sizeof key);
}

void **fp_map_slot_pointer(fp_map *map, const void *key)
{
    return fp_map_slot(map, &key, sizeof key);
}
