/* JSON parsed by jansson into an arena.
 *
 * jansson's parser passes over some failed allocations, and then gives other text than it read. So
 * while it runs its memory comes from the arena, where a failure never returns. The tree lives as
 * long as the arena: read it, but do not change it or call json_decref on it. */
#ifndef FP_IO_JSON_TREE_H
#define FP_IO_JSON_TREE_H

#include <jansson.h>

#include "base/arena.h"

/* As json_load_callback and json_loadb. `problem` may be NULL. */
json_t *fp_json_tree_feed(fp_arena *arena, json_load_callback_t feed, void *context, size_t flags,
                          json_error_t *problem);
json_t *fp_json_tree(fp_arena *arena, const char *text, size_t size, size_t flags,
                     json_error_t *problem);

#endif
