/* Writes the model that `make demo` folds, with foldplan's own ONNX writer.
 *
 * It is two residual feed-forward blocks as an exporter leaves them: each weight is stored
 * transposed, and some still have a LoRA update to merge, W + B @ A * s. */
#include <stdio.h>

#include "io/file/output.h"
#include "recipe/build.h"

enum { OPSET = 18, BLOCKS = 2, WIDTH = 512, HIDDEN = 2048, RANK = 8 };

typedef struct {
    fp_arena *arena;
    const char *path;
    fp_graph *graph;
    const char *module;
    uint32_t random;
} example;

/* Random numbers between -scale and scale. */
static fp_value *weight(example *e, const char *name, fp_shape shape, float scale)
{
    int64_t count = fp_count(shape.dims, shape.rank);
    float *numbers = FP_NEW(e->arena, float, count);
    for (int64_t i = 0; i < count; i++) {
        e->random = e->random * 1664525 + 1013904223;
        numbers[i] = scale * ((float)(e->random >> 8) / (1 << 23) - 1);
    }
    fp_weight *stored = FP_NEW(e->arena, fp_weight, 1);
    stored->data = fp_ex_data(&(fp_builder){e->arena, -1}, FP_F32, shape, numbers);
    fp_value *value = fp_value_new(e->graph, fp_format(e->arena, "%s.%s", e->module, name));
    fp_value_set_weight(value, stored);
    return value;
}

/* `y` is NULL for an operator of one input. */
static fp_value *apply(example *e, const char *type, fp_value *x, fp_value *y)
{
    fp_node *node = fp_node_new(e->graph, NULL, "", type, y ? 2 : 1, 1);
    node->name = fp_format(e->arena, "/%s/%s", e->module, type);
    fp_node_set_input(node, 0, x);
    if (y)
        fp_node_set_input(node, 1, y);
    fp_node_set_output(node, 0, fp_value_new(e->graph, fp_format(e->arena, "%s_out", node->name)));
    return node->outputs[0];
}

static fp_value *lora_update(example *e, int64_t outputs, int64_t inputs)
{
    fp_value *b = weight(e, "lora_b", FP_SHAPE(outputs, RANK), 0.1f);
    fp_value *a = weight(e, "lora_a", FP_SHAPE(RANK, inputs), 0.1f);
    fp_value *product = apply(e, "MatMul", b, a);
    return apply(e, "Mul", product, weight(e, "lora_scale", (fp_shape){0}, 1));
}

static fp_value *block(example *e, int index, fp_value *x)
{
    e->module = fp_format(e->arena, "blocks.%d", index);
    fp_value *up = weight(e, "up", FP_SHAPE(HIDDEN, WIDTH), 0.05f);
    up = apply(e, "Add", up, lora_update(e, HIDDEN, WIDTH));
    fp_value *h = apply(e, "MatMul", x, apply(e, "Transpose", up, NULL));
    h = apply(e, "Relu", h, NULL);
    fp_value *down = weight(e, "down", FP_SHAPE(WIDTH, HIDDEN), 0.02f);
    return apply(e, "Add", x, apply(e, "MatMul", h, apply(e, "Transpose", down, NULL)));
}

static fp_model *build(example *e)
{
    fp_model *model = fp_model_new(e->arena, FP_ONNX, e->path);
    FP_PUSH(e->arena, model->opsets, (fp_opset){"", OPSET});
    e->graph = model->graph;
    fp_dim dims[] = {fp_dim_named(model->dims, "batch"), fp_dim_of(WIDTH)};
    fp_type type = fp_type_tensor(e->arena, FP_F32, 2, dims);

    fp_value *x = fp_value_new(e->graph, "x"), *y = x;
    fp_graph_add_input(e->graph, x);
    for (int i = 0; i < BLOCKS; i++)
        y = block(e, i, y);
    y->name = "y";
    fp_graph_add_output(e->graph, y);
    x->declared = y->declared = FP_COPY(e->arena, &type, 1);
    return model;
}

/* Every weight is in memory, so there are no payloads for an executor to compute. */
static fp_status write_example(void *context, fp_error *err)
{
    example *e = context;
    const fp_model *model = build(e);
    const fp_model_format *onnx = fp_format_of(FP_ONNX);
    fp_output *output;
    fp_image image;
    fp_file *files[FP_OUTPUT_FILES];
    FP_TRY(fp_output_begin(e->arena, e->path, model, &output, err));
    FP_TRY(onnx->lay_out(e->arena, model, fp_output_data_name(output), &image, err));
    FP_TRY(fp_output_create(output, &image, files, err));
    FP_TRY(onnx->finish(&image, files, err));
    return fp_output_commit(output, false, err);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s OUT.onnx\n", argv[0]);
        return 2;
    }
    example e = {fp_arena_new(), argv[1]};
    fp_error err = {FP_NO_MEMORY, "out of memory"};
    bool ok = e.arena && fp_arena_guard(e.arena, write_example, &e, &err) == FP_OK;
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    fp_arena_free(e.arena);
    return !ok;
}
