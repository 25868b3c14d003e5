/* Replays what a decode loop does to the arena.
 *
 * No shape comes twice, and so no memory pattern is ever used. Unless the cache is shared, each
 * step's presents are the next one's pasts, so both are in the arena. Each is a little larger than
 * the chunks that the step before has freed, so the arena spreads beyond twice the cache. */
#include "planner/runtimes/onnxruntime/onnxruntime.h"

/* The spread is about a tenth of the cache after a few steps, and over half after a thousand. */
enum { USUAL_STEPS = 64 };
/* Of a longer loop, only the last steps are replayed. */
enum { MOST_REPLAYED = 4096 };

static int64_t length_of(const fp_program *p, const fp_cache_tensor *tensor, const fp_value *value)
{
    const fp_plan_value *planned = fp_sized_value(p->sized, value);
    return tensor->axis < planned->rank ? planned->dims[tensor->axis] : FP_NO_SIZE;
}

/* The positions that a call adds to a past that is not empty; or 0. */
static int64_t growth_of(const fp_program *p, const fp_cache_tensor *tensor)
{
    int64_t past = tensor->present ? length_of(p, tensor, tensor->past) : 0;
    return past > 0 ? fp_max(length_of(p, tensor, tensor->present) - past, 0) : 0;
}

bool fp_ort_is_fed_back(const fp_program *p, const fp_value *input)
{
    const fp_cache_tensor *tensor = fp_cache_entry(&p->cache, input);
    return tensor && growth_of(p, tensor) > 0 && !fp_shared_cache(p, input);
}

int64_t fp_ort_decode_steps(const fp_program *p)
{
    const fp_cache_tensor *first = p->cache.tensors.items;
    int64_t growth = first ? growth_of(p, first) : 0, calls = p->options->iterations;
    if (!growth || p->runtime->uses_card || p->options->retain_all || (calls <= 1 && growth > 1))
        return 0;
    return fp_min(calls > 1 ? calls : USUAL_STEPS, length_of(p, first, first->past) / growth + 1);
}

void fp_ort_replay_decoding(const fp_program *p, int64_t steps, fp_bfc *bfc)
{
    size_t count = p->cache.tensors.count;
    fp_bfc_chunk **pasts = FP_NEW(bfc->arena, fp_bfc_chunk *, count);
    fp_bfc_chunk **presents = FP_NEW(bfc->arena, fp_bfc_chunk *, count);
    for (int64_t back = fp_min(steps, MOST_REPLAYED); back > 0; back--) {
        for (size_t i = 0; i < count; i++) {
            const fp_cache_tensor *tensor = &p->cache.tensors.items[i];
            int64_t growth = growth_of(p, tensor), size_bytes = 0;
            if (fp_ort_is_fed_back(p, tensor->past)) {
                int64_t length = length_of(p, tensor, tensor->present);
                size_bytes = fp_cache_tensor_bytes(p->sized, tensor) / length *
                             fp_max(length - fp_mul_sat(back, growth), 0);
            }
            presents[i] = fp_bfc_take(bfc, size_bytes);
            fp_bfc_touch(bfc, presents[i], size_bytes);
        }
        for (size_t i = 0; i < count; i++) {
            fp_bfc_free(bfc, pasts[i]);
            pasts[i] = presents[i];
        }
    }
}
