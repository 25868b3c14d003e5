/* Reading types. Only the model's inputs introduce symbols: what a file says elsewhere is a claim.
 */
#include <string.h>

#include "io/onnx/reader.h"

typedef struct {
    fp_reader *r;
    const char *input;
    bool is_shareable; /* the same bytes would give this same type anywhere in the graph */
} type_reader;

fp_dtype fp_read_dtype(int32_t number)
{
    return number > 0 && number < FP_DTYPE_COUNT ? (fp_dtype)number : FP_NO_DTYPE;
}

static fp_dim input_symbol(fp_reader *r, const char *name)
{
    void **slot = fp_map_slot_text(r->symbols, name);
    if (!*slot) {
        fp_dim symbol = fp_dim_named(r->model->dims, name);
        *slot = FP_COPY(r->work, &symbol, 1);
    }
    return *(fp_dim *)*slot;
}

/* Exporters write these for "any size", and do not mean that two such sizes are equal. */
static bool is_anonymous(const char *name)
{
    return !*name || !strcmp(name, "?") || !strcmp(name, "*") || !strcmp(name, "None") ||
           !strcmp(name, "-1");
}

static fp_dim read_dim(type_reader *t, const Fp__Onnx__Dimension *dim, int axis)
{
    fp_reader *r = t->r;
    if (dim->has_dim_value && dim->dim_value >= 0)
        return fp_dim_of(dim->dim_value);
    const char *name = fp_blob_text(&r->scratch, dim->dim_param);
    const fp_dim *known = r->in_function ? NULL : fp_map_get_text(r->symbols, name);
    if (known)
        return *known;
    t->is_shareable = false;
    static const char unstated[] = "the file does not state it";
    fp_dims *dims = r->model->dims;
    fp_dim formula;
    if (!t->input && (r->in_function || is_anonymous(name)))
        return fp_dim_unknown(dims, unstated);
    if (!t->input)
        return fp_dim_parse(dims, name, &formula)
                   ? fp_dim_written(dims, "the file gives a formula for it", name, &formula)
                   : fp_dim_written(dims, unstated, name, NULL);
    return input_symbol(r,
                        is_anonymous(name) ? fp_format(r->work, "%s[%d]", t->input, axis) : name);
}

static void read_tensor_type(type_reader *t, const Fp__Onnx__TensorType *message, fp_type *type)
{
    type->dtype = fp_read_dtype(message->elem_type);
    if (!message->shape || message->shape->n_dim > FP_MAX_RANK)
        return;
    type->rank = (int)message->shape->n_dim;
    fp_dim *dims = FP_NEW(t->r->arena, fp_dim, type->rank);
    for (int i = 0; i < type->rank; i++)
        dims[i] = read_dim(t, message->shape->dim[i], i);
    type->dims = dims;
}

/* The IR knows a tensor, a sequence of tensors, and an optional one of these. */
static fp_status read_type(type_reader *t, fp_blob bytes, fp_type *type)
{
    for (;;) {
        const Fp__Onnx__Type *message =
            fp_proto_unpack(&t->r->scratch, bytes, &fp__onnx__type__descriptor);
        if (!message)
            return fp_fail(t->r->err, FP_INVALID, "its type is damaged");
        bool is_bare = type->kind == FP_TENSOR;
        if (message->optional_type && is_bare && !type->is_optional) {
            type->is_optional = true;
            bytes = message->optional_type->elem_type;
        } else if (message->sequence_type && is_bare) {
            type->kind = FP_SEQUENCE;
            bytes = message->sequence_type->elem_type;
            t->input = NULL; /* its items may differ in size, so no one symbol stands for them */
        } else {
            if (message->tensor_type)
                read_tensor_type(t, message->tensor_type, type);
            else if (bytes.len)
                type->kind = FP_OTHER;
            return FP_OK;
        }
    }
}

fp_status fp_read_type(fp_reader *r, fp_blob bytes, const char *input, const fp_type **type)
{
    bool may_share = bytes.len && !input && !r->in_function;
    *type = may_share ? fp_map_get(r->types, bytes.data, bytes.len) : NULL;
    if (*type || bytes.len == 0)
        return FP_OK;
    type_reader t = {r, input, may_share};
    fp_type *read = FP_COPY(r->arena, &FP_UNKNOWN_TYPE, 1);
    FP_TRY(read_type(&t, bytes, read));
    if (t.is_shareable)
        *fp_map_slot(r->types, bytes.data, bytes.len) = read;
    *type = read;
    return FP_OK;
}
