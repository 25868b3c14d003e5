/* What the writer's files share. They go through the model once for each run of the emitter. */
#ifndef FP_IO_ONNX_WRITER_H
#define FP_IO_ONNX_WRITER_H

#include "io/format.h"
#include "io/onnx/emit.h"
#include "io/onnx/names.h"
#include "io/onnx/record.h"

/* Tensors of this many bytes or more go to the data file. onnxruntime will not look there for an
 * operator's attribute, nor for integers that it needs to infer a shape. */
typedef struct {
    int64_t any_bytes, integers_bytes, attribute_bytes;
} fp_onnx_cutoffs;

/* What both runs go by. */
typedef struct {
    const fp_model *model;
    const fp_model_record *record;
    fp_names names;
    const char *data_name;
    fp_onnx_cutoffs external_from;
    fp_measures measures;
    FP_LIST(int64_t) data_offsets; /* of those tensors, in the order that they are written */
} fp_onnx_layout;

typedef struct {
    fp_emitter out;
    fp_onnx_layout *layout;
    const fp_names *names;
    fp_bindings any_sizes; /* a value for each dimension of the inputs */
    size_t external_count;
    /* The first run only. */
    fp_map *placed; /* a stored tensor's offset in the data file, by where it came from */
    int64_t data_bytes;
} fp_writer;

/* Records the first failure. */
#define FP_WRITER_FAIL(w, ...)                                                              \
    do {                                                                                    \
        if ((w)->out.wire.status == FP_OK)                                                  \
            (w)->out.wire.status = fp_fail((w)->out.wire.err, FP_UNSUPPORTED, __VA_ARGS__); \
    } while (0)

/* Each of the fp_write functions emits field `number` of the open message. */

/* write_model.c */
fp_status fp_onnx_lay_out(fp_arena *arena, const fp_model *model, const char *data_name,
                          fp_image *image, fp_error *err);
fp_status fp_onnx_finish(const fp_image *image, fp_file *const files[FP_OUTPUT_FILES],
                         fp_error *err);

/* write_graph.c */
void fp_write_graph(fp_writer *w, int number, const fp_graph *graph);

/* write_node.c */
void fp_write_node(fp_writer *w, int number, const fp_node *node);
void fp_write_attr(fp_writer *w, int number, const fp_attr *attr);

/* write_tensor.c: dense or sparse, as the weight is. With a NULL `name` it keeps its own. */
void fp_write_tensor(fp_writer *w, int number, const fp_weight *weight, const char *name);

/* write_type.c */
void fp_write_info(fp_writer *w, int number, const fp_value *value, fp_info_list role,
                   const char *name);
fp_blob fp_pack_type(fp_writer *w, const fp_type *type);
/* Has inference found that what the file says of the value is not so? */
bool fp_info_is_contradicted(const fp_writer *w, const fp_value *value);

#endif
