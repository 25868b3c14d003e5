#include "ir/map.h"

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

static entry *find(const fp_map *map, const void *key, size_t key_bytes)
{
    entry *found;
    HASH_FIND(hh, map->entries, key, key_bytes, found);
    return found;
}

void *fp_map_get(const fp_map *map, const void *key, size_t key_bytes)
{
    entry *found = find(map, key, key_bytes);
    return found ? found->pointer : NULL;
}

void **fp_map_slot(fp_map *map, const void *key, size_t key_bytes)
{
    entry *found = find(map, key, key_bytes);
    if (!found) {
        found = fp_alloc(map->arena, sizeof *found + key_bytes, 1);
        memcpy(found->key, key, key_bytes);
        HASH_ADD_KEYPTR(hh, map->entries, found->key, key_bytes, found);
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
