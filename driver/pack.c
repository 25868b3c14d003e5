/* foldplan pack: offsets for any allocator's buffers. */
#include <inttypes.h>
#include <math.h>

#include "driver/commands.h"
#include "io/csv/buffers.h"
#include "io/file/output.h"

/* About a second when any height will do, and half a minute before a capacity is given up. */
#define STEPS_TO_SHRINK (12 * FP_PACK_LIGHT_STEPS)
#define STEPS_TO_FIT (600 * FP_PACK_LIGHT_STEPS)

/* Offsets are sums of sizes, so rounding the sizes up aligns them. */
static fp_packing place(fp_arena *arena, fp_buffer_table *table, fp_pack_goal goal)
{
    int count = (int)table->blocks.count;
    fp_block *aligned = FP_NEW(arena, fp_block, count);
    for (int i = 0; i < count; i++) {
        aligned[i] = table->blocks.items[i];
        aligned[i].size = fp_round_up(aligned[i].size, table->alignment);
    }
    fp_packing packing = fp_pack(arena, aligned, count, goal);
    for (int i = 0; i < count; i++)
        table->blocks.items[i].offset = aligned[i].offset;
    return packing;
}

static const char *exact_text(fp_arena *arena, int64_t size)
{
    if (size < FP_KIB)
        return fp_format(arena, "%" PRId64 " bytes", size);
    return fp_format(arena, "%" PRId64 " bytes (%s)", size, fp_size_text(size).text);
}

/* Nothing lies above the highest buffer, so it needs no rounding. */
static bool fits(const fp_buffer_table *table, int64_t capacity)
{
    FP_EACH (block, table->blocks)
        if (block->lower < block->upper && block->offset + block->size > capacity)
            return false;
    return true;
}

static const char *rounding_text(fp_arena *arena, const fp_buffer_table *table)
{
    if (table->alignment == 1)
        return "";
    return fp_format(arena, ", with sizes rounded up to %" PRId64, table->alignment);
}

static const char *summary(fp_arena *arena, const fp_buffer_table *table, fp_packing packing)
{
    const char *quality = "the least possible";
    if (packing.height > packing.bound) {
        int64_t over =
            (int64_t)ceil((double)(packing.height - packing.bound) * 1000 / (double)packing.bound);
        quality = fp_format(arena, "%" PRId64 ".%d%% over the %" PRId64 " alive at once", over / 10,
                            (int)(over % 10), packing.bound);
    }
    return fp_format(arena, "%zu buffer%s in %s, %s%s\n", table->blocks.count,
                     table->blocks.count == 1 ? "" : "s", exact_text(arena, packing.height),
                     quality, rounding_text(arena, table));
}

static const char *misfit_text(fp_arena *arena, fp_packing packing, int64_t capacity)
{
    if (capacity < packing.bound)
        return fp_format(arena, "%" PRId64 " are alive at once", packing.bound);
    return packing.is_impossible ? "no packing does" : "the search found no packing that does";
}

fp_status fp_command_pack(fp_job *job, fp_operands paths, fp_error *err)
{
    int64_t capacity = job->settings.capacity;
    fp_buffer_table table;
    FP_TRY(fp_read_buffer_table(job->work, paths.input, &table, err));
    if (table.had_offsets)
        fp_job_warn(job, "%s: the offsets that it has are replaced", paths.input);
    if (table.total_line)
        fp_job_warn(job, "%s: line %d adds up the others, and is left out", paths.input,
                    table.total_line);

    fp_pack_goal goal = {capacity, STEPS_TO_SHRINK, STEPS_TO_SHRINK};
    if (capacity != FP_NO_SIZE)
        goal.steps = STEPS_TO_FIT;
    fp_packing packing = place(job->work, &table, goal);
    /* All words are found first, so that nothing can fail once the output is in place. */
    const char *report = summary(job->work, &table, packing);
    fp_error verdict = {FP_OK};
    if (capacity != FP_NO_SIZE && !fits(&table, capacity))
        fp_error_set(&verdict, FP_OVER_BUDGET, "%s does not fit in %s: %s%s", paths.input,
                     exact_text(job->work, capacity), misfit_text(job->work, packing, capacity),
                     rounding_text(job->work, &table));
    FP_TRY(fp_write_report(job->work, paths.output, fp_write_buffer_table, &table, err));
    job->report = report;
    *err = verdict;
    return verdict.status;
}
