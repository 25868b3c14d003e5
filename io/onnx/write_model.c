/* Writing a model: choosing between one file and two, and running the emitter over it. */
#include "io/onnx/writer.h"

/* No protobuf library reads a longer message. */
#define LARGEST_MODEL_BYTES INT32_MAX

/* The first of these that lets the graph fit its file is taken. */
static const fp_onnx_cutoffs cutoffs[] = {
    {INT64_MAX, INT64_MAX, INT64_MAX},
    {4 * FP_KIB, FP_MIB, INT64_MAX}, /* alignment would pad what is smaller than a page */
    {4 * FP_KIB, 4 * FP_KIB, FP_MIB},
    {256, 256, 256},
};

/* For a model that was built in memory. */
static const fp_model_record no_record = {.ir_version = 8};

static void write_function(fp_writer *w, const fp_function *function)
{
    fp_message message;
    fp_emit_open(&w->out, &message, MODEL_FUNCTION, *(const fp_span *)function->origin,
                 FP_FIELD_BIT(FUNCTION_NODE) | FP_FIELD_BIT(FUNCTION_DEFAULT));
    FP_EACH_NODE (node, function->body)
        fp_write_node(w, FUNCTION_NODE, node);
    for (int i = 0; i < function->default_count; i++)
        fp_write_attr(w, FUNCTION_DEFAULT, &function->defaults[i]);
    fp_emit_close(&w->out);
}

static void write_opset(fp_writer *w, const fp_opset *opset)
{
    Fp__Onnx__Opset message = FP__ONNX__OPSET__INIT;
    message.has_domain = message.has_version = true;
    message.domain = fp_text_blob(&w->out.scratch, opset->domain);
    message.version = opset->version;
    fp_emit_message(&w->out, MODEL_OPSET, &message.base);
}

static void write_model(fp_writer *w)
{
    const fp_model *model = w->layout->model;
    const fp_model_record *record = w->layout->record;
    fp_message message;
    fp_emit_open(&w->out, &message, 0, (fp_span){0, record->file ? record->file->size_bytes : 0},
                 FP_FIELD_BIT(MODEL_GRAPH) | FP_FIELD_BIT(MODEL_FUNCTION));
    if (!record->file)
        fp_emit_integer(&w->out, MODEL_IR_VERSION, record->ir_version);
    fp_write_graph(w, MODEL_GRAPH, model->graph);
    for (size_t i = record->opset_count; i < model->opsets.count; i++)
        write_opset(w, &model->opsets.items[i]);
    FP_EACH (function, model->functions)
        write_function(w, function);
    fp_emit_close(&w->out);
}

/* One run of the emitter: the first without a sink. */
static fp_status run(fp_onnx_layout *layout, fp_sink *sink, int64_t sizes[FP_OUTPUT_FILES],
                     fp_error *err)
{
    fp_arena *work = fp_arena_child(layout->measures.arena);
    fp_writer w = {
        .out = fp_emitter_new(work, layout->record->file, &layout->measures, sink, err),
        .layout = layout,
        .names = &layout->names,
        .placed = fp_map_new(work),
    };
    FP_EACH (symbol, *fp_dims_inputs(layout->model->dims))
        fp_bindings_set(work, &w.any_sizes, (*symbol)->name, 1);
    write_model(&w);
    sizes[FP_MODEL_FILE] = w.out.position;
    sizes[FP_DATA_FILE] = w.data_bytes;
    fp_arena_free(work);
    /* These very bytes made sense when they were read. */
    if (w.out.wire.status == FP_INVALID)
        return fp_fail(err, FP_IO, "%s: the file changed while it was being read",
                       layout->model->path);
    return w.out.wire.status;
}

fp_status fp_onnx_lay_out(fp_arena *arena, const fp_model *model, const char *data_name,
                          fp_image *image, fp_error *err)
{
    const fp_model_record *record = model->origin ? model->origin : &no_record;
    fp_onnx_layout *layout = FP_NEW(arena, fp_onnx_layout, 1);
    fp_names names =
        fp_names_choose(arena, model, record->ir_version < IR_OVERRIDABLE_INITIALIZERS);
    for (size_t i = model->has_external_data; i < FP_COUNT(cutoffs); i++) {
        *layout = (fp_onnx_layout){
            model, record, names, fp_strdup(arena, data_name), cutoffs[i], {fp_arena_child(arena)}};
        *image = (fp_image){.state = layout};
        FP_TRY(run(layout, NULL, image->size_bytes, err));
        image->payloads = layout->measures.payloads;
        if (image->size_bytes[FP_MODEL_FILE] < LARGEST_MODEL_BYTES)
            return FP_OK;
        fp_arena_free(layout->measures.arena);
    }
    return fp_fail(err, FP_UNSUPPORTED,
                   "%s: its graph takes %s even without its weights, and ONNX allows 2 GiB",
                   model->path, fp_size_text(image->size_bytes[FP_MODEL_FILE]).text);
}

fp_status fp_onnx_finish(const fp_image *image, fp_file *const files[FP_OUTPUT_FILES],
                         fp_error *err)
{
    int64_t sizes[FP_OUTPUT_FILES];
    return run(image->state, &files[FP_MODEL_FILE]->sink, sizes, err);
}
