/* The partitioner takes the whole run's slack for each piece's. A piece fragments its memory in its
 * own way, which only planning it alone can tell. */
#include "planner/compile/slack.h"

#include "planner/compile/piece.h"

/* A piece has side tables as long as the whole model's, so the work is pieces times nodes. */
enum { MOST_ROUNDS = 3, MOST_WORK = 20000000 };

/* 0 for a piece that cannot be sized alone. */
static int64_t slack_alone(fp_arena *arena, const fp_scenario *scenario, const fp_wiring *wiring,
                           const fp_piece *piece)
{
    fp_arena *scratch = fp_arena_child(arena);
    const fp_model *model = fp_piece_model(scratch, wiring, piece);
    fp_run_options options = scenario->run;
    options.skip_offsets = true; /* PyTorch's allocator has no use for them */
    fp_sized sized;
    fp_plan_run run;
    fp_error ignored = {0};
    bool is_planned =
        fp_size_model(scratch, model, scenario->sized->bindings, &sized, &ignored) == FP_OK &&
        fp_plan_running(scratch, &sized, &options, &run, &ignored) == FP_OK;
    fp_arena_free(scratch);
    return is_planned ? run.slack_bytes : 0;
}

/* The most slack of a piece that it takes over the budget; `counted_bytes` if there is none. */
static int64_t needed_slack(fp_arena *arena, const fp_scenario *scenario,
                            const fp_plan_compile *compile, int64_t counted_bytes)
{
    fp_arena *scratch = fp_arena_child(arena);
    fp_wiring wiring = fp_wire(scratch, scenario->sized, compile);
    int64_t needed = counted_bytes;
    for (size_t i = 0; i < wiring.pieces.count; i++) {
        int64_t slack = slack_alone(scratch, scenario, &wiring, &wiring.pieces.items[i]);
        int64_t room =
            scenario->compile.device_budget - compile->partitions.items[i].device_peak_bytes;
        if (slack - counted_bytes > room)
            needed = fp_max(needed, slack);
    }
    fp_arena_free(scratch);
    return needed;
}

void fp_allow_for_slack(fp_arena *arena, const fp_scenario *scenario, const fp_plan_run *run,
                        fp_plan_compile *compile)
{
    fp_compile_options options = scenario->compile;
    if (options.device_budget == FP_NO_SIZE || scenario->run.runtime != FP_RUNTIME_TORCH ||
        run->bounded.count || compile->partitions.count < 2 ||
        compile->partitions.count * run->order.count > MOST_WORK)
        return;
    for (int round = 0;; round++) {
        int64_t counted = fp_max(run->slack_bytes, options.least_slack_bytes);
        options.least_slack_bytes = needed_slack(arena, scenario, compile, counted);
        if (options.least_slack_bytes == counted)
            return;
        fp_plan_compile roomier;
        fp_plan_compiling(arena, scenario->sized, run, &options, &roomier);
        if (roomier.misfit || round == MOST_ROUNDS)
            break;
        *compile = roomier;
    }
    FP_PUSH(arena, compile->assumptions,
            fp_format(arena,
                      "the allocator gives up slack when pressed: a partition run alone would take "
                      "%s of it, which passes the budget",
                      fp_size_text(options.least_slack_bytes).text));
}
