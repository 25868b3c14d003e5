/* foldplan split: folds a model, and writes each partition as a model of its own. */
#include "driver/steps.h"

typedef struct {
    foldplan_job *job;
    const char *model, *folder;
} request;

static fp_status write_pieces(fp_study *study, fp_arena *arena, const char *path, fp_error *err)
{
    const fp_plan *plan = study->job->plan;
    fp_wiring wiring = fp_wiring_of(arena, &study->sized, &plan->compile);
    FP_TRY(fp_job_phase(study->job, "fold", err)); /* from here on there are files to clean up */
    FP_TRY(fp_split_folder_begin(arena, path, study->original, &wiring, &study->folder, err));
    fp_texts paths = fp_split_folder_paths(study->folder);
    FP_EACH (each, paths)
        fp_job_spare(study->job, *each);
    for (size_t i = 0; i < wiring.pieces.count; i++) {
        fp_arena *scratch = fp_arena_child(arena);
        const fp_model *piece = fp_piece_model(scratch, &wiring, &wiring.pieces.items[i]);
        FP_TRY(fp_study_write(study, scratch, piece, fp_split_folder_stage(study->folder, i), err));
        fp_arena_free(scratch);
    }
    return fp_split_folder_commit(study->folder, plan, !study->job->settings.no_sync, err);
}

/* The folder is released here, so that a failure leaves nothing even while the job lives on. */
static fp_status write_split(fp_study *study, const char *path, fp_error *err)
{
    fp_arena_free(study->writing.arena); /* each piece is laid out in its place */
    study->writing = (fp_writing){0};
    fp_arena *arena = fp_arena_child(study->job->work);
    fp_status status = write_pieces(study, arena, path, err);
    study->folder = NULL;
    fp_arena_free(arena);
    return status;
}

static fp_status split(void *context, fp_error *err)
{
    const request *r = context;
    fp_study study;
    FP_TRY(fp_study_model(r->job, "split", r->model, &study, err));
    fp_plan *plan = r->job->plan;
    while (plan->fits != FP_DOES_NOT_FIT && !plan->fold.output_path) {
        fp_status status = write_split(&study, r->folder, err);
        if (status == FP_OK)
            plan->fold.output_path = fp_strdup(r->job->work, r->folder);
        else /* After a fault the node stays in the graph, which may move the cuts. */
            FP_TRY(status == FP_FAULT ? fp_study_attempt(&study, err) : status);
    }
    if (plan->fits == FP_UNDECIDED)
        fp_job_warn(r->job, "the pieces may not fit: %s", plan->fits_reason);
    return fp_job_phase(r->job, NULL, err);
}

foldplan_status foldplan_split(foldplan_job *job, const char *model, const char *folder)
{
    foldplan_status status = fp_job_run(job, split, &(request){job, model, folder});
    return status == FOLDPLAN_OK ? fp_study_verdict(job) : status;
}
