/* Plans the writing of a model, on the CPU or with a card, and carries it out. */
#include <limits.h>
#include <string.h>

#include "driver/study.h"
#include "exec/execute.h"
#include "exec/machine.h"
#include "planner/compile/verdict.h"

/* Starting CUDA and its libraries takes about this long, which a GPU has to win back. */
#define CUDA_START_SECONDS 0.4
/* Arithmetic on all cores for this share of the writing time slows the writing by next to nothing.
 */
#define HIDDEN_BY_WRITING 0.15
/* With no budget given, a recipe that cannot be tiled may take this much. */
#define UNASKED_BYTES (2 * FP_GIB)
#define REPORT_BYTES_A_NODE 160
/* Left free on a card that others use too. */
#define CARD_MARGIN_BYTES (64 * FP_MIB)

static bool is_within(int64_t bytes, int64_t limit_bytes)
{
    return limit_bytes == FP_NO_SIZE || bytes <= limit_bytes;
}

static bool is_dry(const fp_study *study)
{
    return strcmp(study->job->plan->command, "plan") == 0;
}

fp_status fp_study_use_card(fp_study *study, fp_error *err)
{
    const fp_settings *settings = &study->job->settings;
    /* A budget that the context alone would break is refused later, with the card untouched. */
    if (settings->device != FP_DEVICE_CUDA ||
        !is_within(fp_device_runtime_bytes(0), study->job->plan->fold.device_budget))
        return FP_OK;
    fp_device *device;
    if (fp_device_open(study->job->work, settings->device_index, &device, err) != FP_OK)
        return fp_wrap(err, "--device cuda");
    study->device = device;
    return FP_OK;
}

/* What the steps that follow will add to the arenas: the compile's account, the reports, and for a
 * split its wiring and a piece, which may be a copy of the whole graph. */
static int64_t growth_to_come(const fp_study *study)
{
    if (study->folder) /* the piece is here, and the reports come when it has gone */
        return FP_MIB / 2;
    const fp_plan_graph *graph = &study->sized.graph;
    int64_t bytes = FP_MIB + REPORT_BYTES_A_NODE * (int64_t)graph->nodes.count;
    if (strcmp(study->job->plan->command, "split") == 0)
        bytes += (int64_t)(graph->nodes.count * 3 * sizeof(fp_node) +
                           graph->values.count * 2 * sizeof(fp_value));
    return bytes;
}

/* The schedule takes memory itself. If more than was allowed for, it is made again with less. */
static void schedule_once(const fp_study *study, fp_arena *arena, const fp_workload *work,
                          fp_writing *w)
{
    fp_fold_budget *budget = &w->budget;
    const fp_settings *settings = &study->job->settings;
    fp_schedule_limits limits = {.prefer_device = settings->device == FP_DEVICE_CUDA,
                                 .tile_bytes = settings->tile_bytes};
    int64_t allowed = (int64_t)(w->image.payloads.count * 3 * sizeof(fp_task));
    for (fp_arena *trial = NULL;;) {
        fp_arena_free(trial);
        trial = fp_arena_child(arena);
        int64_t before = (int64_t)fp_arena_bytes(arena);
        budget->graph_bytes = before + allowed + growth_to_come(study);
        fp_choose_lanes(budget, work, limits.lanes);
        w->misfits = (fp_misfits){0};
        fp_schedule_payloads(trial, &w->image.payloads, &limits, &w->schedule, &w->misfits);
        int64_t taken = (int64_t)fp_arena_bytes(arena) - before;
        if (taken <= allowed + FP_MIB / 2)
            return;
        allowed = 2 * taken;
    }
}

/* The largest lane that a misfit needs and that the host could give. */
static int64_t lane_within_reach(const fp_writing *w)
{
    int64_t limit = w->budget.host_bytes != FP_NO_SIZE ? w->budget.host_bytes : UNASKED_BYTES;
    int64_t bytes = 0;
    FP_EACH (misfit, w->misfits)
        if (fp_budget_for_lane(&w->budget, misfit->lane_bytes) <= limit)
            bytes = fp_max(bytes, misfit->lane_bytes);
    return bytes;
}

static void schedule(const fp_study *study, fp_arena *arena, const fp_workload *work, fp_writing *w)
{
    fp_fold_budget *budget = &w->budget;
    budget->needed_lane_bytes = 0;
    schedule_once(study, arena, work, w);
    if ((budget->needed_lane_bytes = lane_within_reach(w)) > 0)
        schedule_once(study, arena, work, w);
    int64_t earlier_bytes = study->folder ? 0 : (int64_t)fp_arena_peak_bytes(arena);
    budget->graph_peak_bytes = fp_max(earlier_bytes, budget->graph_bytes);
    w->peaks = fp_fold_peaks(budget, &w->schedule);
    w->fits = is_within(w->peaks.host_bytes, budget->host_bytes) &&
              is_within(w->peaks.device_bytes, budget->device_bytes);
    if (!w->fits) {
        /* The workload allows for the most that BLAS could take, and small tiles take less. */
        fp_peaks least = fp_least_peaks(budget, work);
        w->peaks = (fp_peaks){fp_min(w->peaks.host_bytes, least.host_bytes), least.device_bytes};
    }
}

/* Plans again within what the card has free, if that is less. False if that is too little. */
static bool fit_to_card(const fp_study *study, fp_arena *arena, const fp_workload *work,
                        fp_writing *w)
{
    int64_t free_bytes = study->device->cuda->free_bytes(study->device->card);
    int64_t room = free_bytes + fp_device_runtime_bytes(0) - CARD_MARGIN_BYTES;
    int64_t planned = w->peaks.device_bytes;
    if (planned <= room)
        return true;
    w->budget.device_bytes = fp_max(room, 0);
    schedule(study, arena, work, w);
    if (w->fits)
        fp_job_warn(study->job,
                    "the card has only %s free, so the fold takes %s of it instead of %s",
                    fp_size_text(free_bytes).text, fp_size_text(w->peaks.device_bytes).text,
                    fp_size_text(planned).text);
    return w->fits;
}

static fp_status plan_for_card(fp_study *study, fp_arena *arena, const fp_workload *work,
                               fp_writing *w, fp_error *err)
{
    const fp_device *device = study->device;
    if (is_dry(study))
        return FP_OK;
    if (!fit_to_card(study, arena, work, w))
        return fp_fail(err, FP_DEVICE, "the card has only %s free",
                       fp_size_text(device->cuda->free_bytes(device->card)).text);
    return device->cuda->load(device->card, w->schedule.libraries, err);
}

/* Files, not the bus, bound a transpose or a cast: a card pays only for arithmetic. */
static bool card_would_pay(const fp_settings *settings, const fp_workload *work)
{
    int cores = (int)fp_min(fp_machine_cores(), settings->threads ? settings->threads : INT_MAX);
    return fp_arithmetic_seconds(work) / cores >
           CUDA_START_SECONDS + HIDDEN_BY_WRITING * fp_writing_seconds(work);
}

/* For --device auto: true if `w` now is a plan that uses a card. */
static bool try_card(fp_study *study, fp_arena *arena, const fp_workload *work, fp_writing *w)
{
    const fp_settings *settings = &study->job->settings;
    if (is_dry(study) || !card_would_pay(settings, work))
        return false;
    w->budget.uses_device = true;
    schedule(study, arena, work, w);
    if (!w->fits || w->schedule.tile_count[FP_ON_DEVICE] == 0)
        return false;
    fp_error problem;
    fp_device *device;
    fp_status status = FP_OK;
    if (!study->device &&
        (status = fp_device_open(study->job->work, 0, &device, &problem)) == FP_OK)
        study->device = device;
    if (status == FP_OK)
        status = plan_for_card(study, arena, work, w, &problem);
    if (status != FP_OK && status != FP_UNSUPPORTED) /* having no card is no news */
        fp_job_warn(study->job, "%s, so the fold runs on the CPU", problem.message);
    return status == FP_OK;
}

fp_status fp_plan_writing(fp_study *study, fp_arena *arena, const fp_model *model,
                          const char *data_name, fp_writing *writing, fp_error *err)
{
    const fp_settings *settings = &study->job->settings;
    const fp_plan_fold *fold = &study->job->plan->fold;
    arena = fp_arena_child(arena);
    *writing = (fp_writing){model, arena};
    FP_TRY(fp_format_of(model->dialect)->lay_out(arena, model, data_name, &writing->image, err));
    fp_workload work = fp_workload_of_all(arena, &writing->image.payloads);
    const fp_fold_budget given = {fold->host_budget,
                                  fold->device_budget,
                                  settings->threads,
                                  is_dry(study) ? 0 : fp_machine_cores(),
                                  settings->device == FP_DEVICE_CUDA,
                                  .depth = work.depth};
    writing->budget = given;
    if (settings->device == FP_DEVICE_AUTO && try_card(study, arena, &work, writing))
        return FP_OK;

    writing->budget = given;
    writing->budget.holds_context = study->device != NULL;
    schedule(study, arena, &work, writing);
    if (given.host_bytes == FP_NO_SIZE && !is_dry(study)) {
        int64_t free_bytes = fp_machine_free_bytes();
        int64_t room = fp_max(fp_resident_bytes(), 0) + free_bytes / 8 * 7;
        if (free_bytes != FP_NO_SIZE && writing->peaks.host_bytes > room) {
            writing->budget.host_bytes =
                fp_max(room, fp_least_peaks(&writing->budget, &work).host_bytes);
            schedule(study, arena, &work, writing);
        }
    }
    if (given.uses_device && writing->fits &&
        plan_for_card(study, arena, &work, writing, err) != FP_OK)
        return fp_wrap(err, "--device cuda");
    return FP_OK;
}

static const char *why_misfit(const fp_writing *w, const fp_misfit *misfit)
{
    if (misfit->seconds > 0)
        return fp_format(w->arena,
                         "computing it would take some %.0f s, far more than its data warrant",
                         misfit->seconds);
    int64_t needed = fp_budget_for_lane(&w->budget, misfit->lane_bytes);
    return fp_format(w->arena, "folding it needs a tile of %s, which takes --host-budget %s",
                     fp_size_text(misfit->lane_bytes).text, fp_budget_text(w->arena, needed));
}

fp_refusals fp_misfit_refusals(const fp_writing *writing)
{
    fp_refusals refusals = {0};
    FP_EACH (misfit, writing->misfits)
        FP_PUSH(writing->arena, refusals, (fp_refusal){misfit->node, why_misfit(writing, misfit)});
    return refusals;
}

/* A cancelled split tidies up at once, as its caller may not wait for the tiles in flight. */
static bool report_progress(void *context, int64_t done_bytes, int64_t total_bytes)
{
    const fp_study *study = context;
    bool cancels = fp_job_progress(study->job, done_bytes, total_bytes);
    if (cancels && study->folder)
        fp_split_folder_discard(study->folder);
    return cancels;
}

/* Of a program that calls the library, only what the call adds is counted. That cannot be told if
 * the program has held more before. */
static int64_t measured_host_bytes(const fp_job *job)
{
    int64_t peak = fp_peak_resident_bytes();
    if (job->peak_resident_bytes <= FP_PROCESS_BYTES)
        return peak;
    return peak > job->peak_resident_bytes ? peak - job->resident_bytes : FP_NO_SIZE;
}

/* CUDA's own share is known only for the cards that it was measured on. */
static void warn_if_over(fp_job *job, const char *side, int64_t bytes, int64_t budget_bytes)
{
    if (!is_within(bytes, budget_bytes))
        fp_job_warn(job, "the fold took %s on the %s, which is more than its budget of %s",
                    fp_size_text(bytes).text, side, fp_size_text(budget_bytes).text);
}

static void note_measurements(fp_job *job, const fp_execution *execution)
{
    const fp_plan_measured *earlier = job->plan->fold.measured; /* of another piece */
    fp_plan_measured now = earlier ? *earlier : (fp_plan_measured){.device_peak_bytes = FP_NO_SIZE};
    now.host_peak_bytes = measured_host_bytes(job);
    now.device_peak_bytes = fp_max(now.device_peak_bytes, execution->device_peak_bytes);
    now.seconds = fp_seconds() - job->began;
    now.cpu_tiles += execution->tile_count[FP_ON_CPU];
    now.device_tiles += execution->tile_count[FP_ON_DEVICE];
    job->plan->fold.measured = FP_COPY(job->work, &now, 1);
    if (execution->device) {
        warn_if_over(job, "host", now.host_peak_bytes, job->plan->fold.host_budget);
        warn_if_over(job, "card", execution->device_peak_bytes, job->plan->fold.device_budget);
    }
}

fp_status fp_do_writing(fp_study *study, const fp_writing *writing, fp_output *output,
                        fp_refusals *refusals, fp_error *err)
{
    fp_job *job = study->job;
    const fp_schedule *schedule = &writing->schedule;
    fp_execution execution = {
        schedule, .device = writing->budget.uses_device ? study->device : NULL,
        .will_flush = !job->settings.no_sync, .progress = report_progress, .context = study};
    fp_file *files[FP_SCHEDULE_FILES] = {0};
    FP_TRY(fp_job_phase(job, "fold", err));
    FP_TRY(fp_output_create(output, &writing->image, files, err));
    if (schedule->spill_bytes > 0) {
        FP_TRY(fp_output_scratch(output, schedule->spill_bytes, &files[FP_SPILL_FILE], err));
        schedule->spills->file = &files[FP_SPILL_FILE]->source;
    }
    for (int i = 0; i < FP_SCHEDULE_FILES; i++)
        execution.sinks[i] = files[i] ? &files[i]->sink : NULL;
    const fp_model_format *format = fp_format_of(study->original->dialect);
    if (format->tap)
        execution.sinks[FP_MODEL_FILE] = format->tap(&writing->image, &files[FP_MODEL_FILE]->sink);
    FP_TRY(fp_execute(job->work, &execution, err));
    if (files[FP_SPILL_FILE])
        fp_file_park(files[FP_SPILL_FILE]);
    *refusals = execution.refusals;
    if (refusals->count > 0)
        return FP_OK;

    FP_TRY(format->finish(&writing->image, files, err));
    FP_TRY(fp_model_check_unchanged(study->original, err));
    FP_TRY(fp_job_phase(job, "commit", err));
    FP_TRY(fp_output_commit(output, !job->settings.no_sync, err));
    note_measurements(job, &execution);
    return FP_OK;
}

fp_status fp_study_write(fp_study *study, fp_arena *arena, const fp_model *model, const char *path,
                         fp_error *err)
{
    fp_output *output;
    fp_writing writing;
    fp_refusals refusals;
    FP_TRY(fp_output_begin(arena, path, study->original, &output, err));
    FP_TRY(fp_plan_writing(study, arena, model, fp_output_data_name(output), &writing, err));
    if (!writing.fits)
        return fp_fail(err, FP_OVER_BUDGET, "%.400s: writing it needs --fold-host-budget %s", path,
                       fp_budget_text(arena, writing.peaks.host_bytes + FP_MIB));
    refusals = fp_misfit_refusals(&writing);
    if (refusals.count == 0)
        FP_TRY(fp_do_writing(study, &writing, output, &refusals, err));
    if (refusals.count == 0)
        return FP_OK;
    FP_TRY(fp_study_refuse(study, &refusals, err));
    return fp_fail(err, FP_FAULT, "%.400s: %s", path, refusals.items[0].reason);
}
