/* Reading a sparse tensor. Its recipe gives the dense form; its size is that of the sparse one. */
#include <string.h>

#include "io/onnx/reader.h"
#include "recipe/build.h"

/* Where stored element `i` belongs in the dense tensor, or -1. Indices are flat, or a row of
 * coordinates each. */
static int64_t dense_place(const fp_dense *indices, int64_t i, const fp_shape *shape)
{
    const int64_t *at = indices->data;
    if (indices->shape.rank == 1)
        return at[i] < fp_count(shape->dims, shape->rank) ? at[i] : -1;
    int64_t place = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t coordinate = at[i * shape->rank + axis];
        if (coordinate < 0 || coordinate >= shape->dims[axis])
            return -1;
        place = place * shape->dims[axis] + coordinate;
    }
    return place;
}

static bool densify(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                    void *scratch)
{
    (void)call;
    (void)scratch;
    size_t size = (size_t)fp_dtype_size(out->dtype);
    memset(out->data, 0, size * (size_t)fp_count(out->shape.dims, out->shape.rank));
    for (int64_t i = 0; i < in[0].shape.dims[0]; i++) {
        int64_t place = dense_place(&in[1], i, &out->shape);
        if (place < 0)
            return false;
        memcpy((char *)out->data + place * size, (const char *)in[0].data + i * size, size);
    }
    return true;
}

/* NULL where the parts do not make up a tensor that we can compute. */
static fp_ex dense_recipe(fp_reader *r, const fp_tensor_record *record, const fp_type *type)
{
    /* An id of its own, by which a fold that cannot compute it knows which nodes to keep. */
    fp_builder b = {r->arena, r->model->node_ids++};
    fp_ex values = record->values->data, indices = record->indices ? record->indices->data : NULL;
    fp_shape shape;
    if (!values || values->rank != 1 || !fp_type_is_static(type, &shape))
        return NULL;
    if (values->dims[0] == 0) {
        const int64_t zero[2] = {0};
        return fp_ex_broadcast(&b, fp_ex_data(&b, values->dtype, (fp_shape){0}, zero), shape);
    }
    if (!indices || indices->dtype != FP_I64 ||
        !(indices->rank == 1 || (indices->rank == 2 && indices->dims[1] == shape.rank)) ||
        indices->dims[0] != values->dims[0])
        return NULL;
    return fp_ex_call(&b, (fp_host_function){densify}, (fp_ex[]){values, indices}, 2, values->dtype,
                      shape);
}

/* Leaves part->weight NULL if there is no such part. */
static fp_status read_part(fp_reader *r, fp_span rest, int number, fp_tensor_read *part)
{
    fp_span span;
    *part = (fp_tensor_read){0};
    return fp_wire_find(&r->wire, &rest, number, &span) ? fp_read_tensor(r, span, part)
                                                        : r->wire.status;
}

fp_status fp_read_sparse(fp_reader *r, fp_span span, fp_tensor_read *tensor)
{
    fp_tensor_read values, indices;
    FP_TRY(read_part(r, span, SPARSE_VALUES, &values));
    FP_TRY(read_part(r, span, SPARSE_INDICES, &indices));
    if (!values.weight)
        return fp_fail(r->err, FP_INVALID, "a sparse tensor has no values");
    const Fp__Onnx__SparseTensor *header = FP_READ(r, sparse_tensor, span);
    if (!header)
        return r->wire.status;
    int64_t count;
    if (fp_read_shape(r, values.type->dtype, header->dims, header->n_dims, &tensor->type, &count))
        return fp_wrap(r->err, "sparse tensor '%.200s'", values.name);

    tensor->name = values.name;
    tensor->record = FP_NEW(r->arena, fp_tensor_record, 1);
    *tensor->record = (fp_tensor_record){span, .values = values.weight, .indices = indices.weight};
    tensor->weight = FP_NEW(r->arena, fp_weight, 1);
    *tensor->weight = (fp_weight){
        .data = dense_recipe(r, tensor->record, tensor->type),
        .size_bytes = values.weight->size_bytes + (indices.weight ? indices.weight->size_bytes : 0),
        .origin = tensor->record,
        .is_sparse = true,
    };
    return FP_OK;
}
