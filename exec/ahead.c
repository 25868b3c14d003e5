#include "exec/ahead.h"

#include <fcntl.h>

#include "base/size.h"
#include "exec/machine.h"

/* The kernel fetches little more than this for one request, however much it asks for. */
#define STEP_BYTES (256 * FP_KIB)

typedef struct {
    int fd;
    int64_t offset, size;
} stretch;

typedef struct {
    fp_queue *queue;
    FP_LIST(stretch) stretches;
    double total_bytes;
} reader;

/* What a recipe reads in one piece. A slice across rows is left to the lanes. */
static void add_stretches(fp_arena *arena, reader *r, fp_evaluator *dry, const fp_expr *recipe)
{
    fp_box whole = fp_box_whole(recipe->dims, recipe->rank);
    fp_tile_list_loads(dry, recipe, &whole, NULL, 0);
    for (const fp_held *load = dry->held; load < dry->held + dry->load_count; load++) {
        const fp_bytes *bytes = &load->expr->bytes;
        fp_box_bytes s = fp_box_bytes_of(load->expr, &load->box);
        if (!bytes->source || bytes->source->fd < 0 || s.count > 1 || s.bytes_each < STEP_BYTES)
            continue;
        int64_t offset = bytes->offset + fp_box_bytes_start(&s);
        FP_PUSH(arena, r->stretches, (stretch){bytes->source->fd, offset, s.bytes_each});
        r->total_bytes += (double)s.bytes_each;
    }
}

void *fp_ahead_new(fp_arena *arena, fp_queue *queue)
{
    reader r = {queue};
    fp_evaluator *dry = fp_evaluator_new(arena, FP_MAX_TREE);
    FP_EACH (task, queue->schedule->tasks)
        add_stretches(arena, &r, dry, task->tiling.recipe);
    return r.stretches.count > 0 ? FP_COPY(arena, &r, 1) : NULL;
}

void *fp_read_ahead(void *context)
{
    const reader *r = context;
    /* It stays no further ahead than the cache can be trusted to keep. */
    double behind = -(double)fp_min(fp_max(fp_machine_free_bytes() / 4, 16 * FP_MIB), 4 * FP_GIB);
    double written_a_byte = (double)r->queue->schedule->total_bytes / r->total_bytes;
    FP_EACH (s, r->stretches)
        for (int64_t at = 0, size; at < s->size; at += size, behind += (double)size) {
            if (!fp_queue_await(r->queue, behind * written_a_byte))
                return NULL;
            size = fp_min(STEP_BYTES, s->size - at);
            posix_fadvise(s->fd, s->offset + at, size, POSIX_FADV_WILLNEED);
        }
    return NULL;
}
