/* Lays an archive out: storages, configs and the program, then all else that the source held. */
#include "io/pt2/steps.h"
#include "io/pt2/writer.h"

void fp_pt2_add_entry(fp_pt2_writer *w, fp_zip_entry entry, fp_pt2_content content)
{
    FP_PUSH(w->arena, w->entries, entry);
    FP_PUSH(w->arena, w->contents, content);
}

void fp_pt2_add_text(fp_pt2_writer *w, const char *path, const fp_text *text)
{
    fp_zip_entry entry = {.name = path,
                          .needs_crc = true,
                          .size_bytes = text->size_bytes,
                          .stored_bytes = text->size_bytes};
    fp_pt2_add_entry(w, entry, (fp_pt2_content){.text = FP_COPY(w->arena, text, 1)});
}

static void carry_over(fp_pt2_writer *w, const fp_zip_entry *entry)
{
    /* The last is a digest of the old contents, which nothing needs. */
    static const char *const replaced[] = {"models/", "data/weights/", "data/constants/",
                                           "serialized_", ".data/serialization_id"};
    const fp_pt2_archive *archive = &w->program->archive;
    for (size_t i = 0; i < FP_COUNT(replaced); i++)
        if (fp_pt2_name_under(archive, entry, replaced[i]))
            return;
    if (w->model->is_piece && fp_pt2_name_under(archive, entry, "data/sample_inputs/")) {
        fp_pt2_add_text(w, entry->name, &(fp_text){0});
        return;
    }
    fp_builder builder = {w->arena, -1};
    fp_bytes bytes = {&archive->zip.file->source, entry->data};
    fp_ex copy = fp_ex_stored(&builder, FP_U8, FP_SHAPE(entry->stored_bytes), bytes);
    fp_pt2_add_entry(w, *entry, (fp_pt2_content){copy});
}

fp_status fp_pt2_lay_out(fp_arena *arena, const fp_model *model, const char *data_name,
                         fp_image *image, fp_error *err)
{
    (void)data_name; /* an archive is one file */
    fp_pt2_writer *w = FP_NEW(arena, fp_pt2_writer, 1);
    *w = (fp_pt2_writer){arena, fp_arena_child(arena), model, model->origin};
    w->names = FP_NEW(w->scratch, const char *, model->value_ids);
    w->folded = FP_NEW(w->scratch, const fp_pt2_folded *, model->value_ids);
    fp_pt2_name_values(w);
    FP_TRY(fp_pt2_add_weights(w, err));

    fp_text program = {arena};
    fp_pt2_put_program(w, &program);
    fp_pt2_add_text(w, fp_pt2_program_path(arena, &w->program->archive), &program);
    FP_EACH (entry, w->program->archive.zip.entries)
        carry_over(w, entry);
    fp_arena_free(w->scratch);

    *image = (fp_image){.state = w};
    image->size_bytes[FP_MODEL_FILE] = fp_zip_place(&w->entries);
    for (size_t i = 0; i < w->entries.count; i++) {
        const fp_zip_entry *entry = &w->entries.items[i];
        if (w->contents.items[i].recipe && entry->stored_bytes > 0)
            FP_PUSH(arena, image->payloads,
                    (fp_payload){w->contents.items[i].recipe, FP_MODEL_FILE, entry->data});
    }
    return FP_OK;
}

fp_sink *fp_pt2_tap(const fp_image *image, fp_sink *sink)
{
    fp_pt2_writer *w = image->state;
    return fp_zip_tally(w->arena, &w->entries, sink);
}

fp_status fp_pt2_finish(const fp_image *image, fp_file *const files[FP_OUTPUT_FILES], fp_error *err)
{
    const fp_pt2_writer *w = image->state;
    fp_file *file = files[FP_MODEL_FILE];
    for (size_t i = 0; i < w->entries.count; i++)
        if (w->contents.items[i].text)
            FP_TRY(fp_text_write(w->contents.items[i].text, &file->sink, w->entries.items[i].data,
                                 err));
    return fp_zip_finish(&w->entries, file, err);
}
