/* jansson has one allocator for the whole process. Ours hands every request on to the one before
 * it, except on a thread that is parsing for us. */
#include "io/json_tree.h"

#include <pthread.h>
#include <string.h>

static _Thread_local fp_arena *parsing;
static json_malloc_t other_malloc;
static json_free_t other_free;

static void *allocate(size_t size)
{
    return parsing ? fp_alloc(parsing, size, 1) : other_malloc(size);
}

static void release(void *memory)
{
    if (!parsing)
        other_free(memory);
}

static void install(void)
{
    json_get_alloc_funcs(&other_malloc, &other_free);
    json_set_alloc_funcs(allocate, release);
}

/* jansson may outlive this library in the process. */
__attribute__((destructor)) static void uninstall(void)
{
    if (other_malloc)
        json_set_alloc_funcs(other_malloc, other_free);
}

typedef struct {
    json_load_callback_t feed;
    void *context;
    size_t flags;
    json_error_t *problem;
    json_t *root;
} request;

static fp_status parse(void *context, fp_error *err)
{
    (void)err;
    request *r = context;
    r->root = json_load_callback(r->feed, r->context, r->flags, r->problem);
    return FP_OK;
}

json_t *fp_json_tree_feed(fp_arena *arena, json_load_callback_t feed, void *context, size_t flags,
                          json_error_t *problem)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    request r = {feed, context, flags, problem};
    fp_error err;
    parsing = arena;
    fp_status status = fp_arena_guard(arena, parse, &r, &err);
    parsing = NULL;
    if (status != FP_OK)
        fp_arena_exhausted(arena);
    return r.root;
}

typedef struct {
    const char *at;
    size_t left;
} cursor;

static size_t feed_text(void *buffer, size_t room, void *context)
{
    cursor *text = context;
    size_t size = room < text->left ? room : text->left;
    memcpy(buffer, text->at, size);
    *text = (cursor){text->at + size, text->left - size};
    return size;
}

json_t *fp_json_tree(fp_arena *arena, const char *text, size_t size, size_t flags,
                     json_error_t *problem)
{
    return fp_json_tree_feed(arena, feed_text, &(cursor){text, size}, flags, problem);
}
