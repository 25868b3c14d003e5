/* Writing what a value's type is: as the input said it where it did, and else as the IR has it. */
#include "io/onnx/writer.h"

/* Does it follow from the dimensions of the inputs alone? */
static bool is_known(const fp_writer *w, fp_dim dim)
{
    return fp_dim_is_static(dim) || fp_dim_evaluate(dim, &w->any_sizes).certainty == FP_EXACT;
}

static void fill_dimension(fp_writer *w, fp_dim dim, Fp__Onnx__Dimension *message)
{
    message->has_dim_value = fp_dim_is_static(dim);
    message->dim_value = dim.n;
    message->has_dim_param = !fp_dim_is_static(dim) && is_known(w, dim);
    if (message->has_dim_param)
        message->dim_param = fp_text_blob(&w->out.scratch, fp_dim_text(w->out.scratch.parent, dim));
}

static fp_blob pack_contained(fp_writer *w, fp_blob item, bool is_sequence)
{
    Fp__Onnx__Container container = FP__ONNX__CONTAINER__INIT;
    Fp__Onnx__Type message = FP__ONNX__TYPE__INIT;
    container.has_elem_type = true;
    container.elem_type = item;
    *(is_sequence ? &message.sequence_type : &message.optional_type) = &container;
    return fp_proto_pack(&w->out.scratch, &message.base);
}

fp_blob fp_pack_type(fp_writer *w, const fp_type *type)
{
    Fp__Onnx__Dimension dimensions[FP_MAX_RANK], *list[FP_MAX_RANK];
    Fp__Onnx__Shape shape = FP__ONNX__SHAPE__INIT;
    Fp__Onnx__TensorType tensor = FP__ONNX__TENSOR_TYPE__INIT;
    Fp__Onnx__Type message = FP__ONNX__TYPE__INIT;
    for (int i = 0; i < type->rank; i++) {
        fp__onnx__dimension__init(list[i] = &dimensions[i]);
        fill_dimension(w, type->dims[i], list[i]);
        shape.n_dim++;
    }
    shape.dim = list;
    tensor.has_elem_type = true;
    tensor.elem_type = (int32_t)type->dtype;
    tensor.shape = type->rank == FP_NO_RANK ? NULL : &shape;
    message.tensor_type = &tensor;

    fp_blob bytes = fp_proto_pack(&w->out.scratch, &message.base);
    if (type->kind == FP_SEQUENCE)
        bytes = pack_contained(w, bytes, true);
    return type->is_optional ? pack_contained(w, bytes, false) : bytes;
}

/* The size that an axis which the file left open has been found to have, or -1. Where inference
 * cannot tell, the main graph is believed when it names a dimension of the inputs. */
static int64_t found_size(const fp_writer *w, const fp_value *value, int rank, int axis)
{
    const fp_type *was = ((const fp_value_record *)value->origin)->value->declared;
    const fp_type *bound = value->declared, *found = &value->type;
    if (found->rank == rank && fp_dim_is_static(found->dims[axis]))
        return found->dims[axis].n;
    bool is_bound = !value->graph->owner && was && bound && was->rank == rank &&
                    bound->rank == rank && fp_dim_is_static(bound->dims[axis]) &&
                    !fp_dim_is_static(was->dims[axis]) && is_known(w, was->dims[axis]);
    return is_bound ? bound->dims[axis].n : -1;
}

/* The packed type with such sizes filled in and all else as it was; empty if none is. Unless shapes
 * are frozen, only a -1 is filled in: onnx.checker takes it for a size, which a fold may belie. */
static fp_blob fill_sizes(fp_writer *w, fp_blob bytes, const fp_value *value, int depth)
{
    Fp__Onnx__Type *type = fp_proto_unpack(&w->out.scratch, bytes, &fp__onnx__type__descriptor);
    if (!type)
        return (fp_blob){0};
    Fp__Onnx__Container *container =
        type->optional_type ? type->optional_type : type->sequence_type;
    Fp__Onnx__Shape *shape = type->tensor_type ? type->tensor_type->shape : NULL;
    bool has_changed = false;
    if (container && depth < 2) {
        container->elem_type = fill_sizes(w, container->elem_type, value, depth + 1);
        has_changed = container->elem_type.len > 0;
    }
    for (int i = 0; shape && shape->n_dim <= FP_MAX_RANK && i < (int)shape->n_dim; i++) {
        Fp__Onnx__Dimension *dim = shape->dim[i];
        bool is_open = dim->has_dim_value ? dim->dim_value < 0 : value->graph->model->is_frozen;
        int64_t size = is_open ? found_size(w, value, (int)shape->n_dim, i) : -1;
        if (size >= 0)
            fill_dimension(w, fp_dim_of(size), dim);
        has_changed |= size >= 0;
    }
    return has_changed ? fp_proto_pack(&w->out.scratch, &type->base) : (fp_blob){0};
}

static bool may_gain_sizes(const fp_value *value)
{
    const fp_type *declared = value->declared, *found = &value->type;
    if (fp_graph_is_foreign(value->graph))
        return false;
    for (int i = 0; declared && declared->rank == found->rank && i < found->rank; i++)
        if (fp_dim_is_static(found->dims[i]) && !fp_dim_is_static(declared->dims[i]))
            return true;
    return value->graph->model->is_frozen;
}

static fp_type best_type(fp_writer *w, const fp_value *value)
{
    const fp_expr *data = value->weight && !value->is_input ? value->weight->data : NULL;
    if (data)
        return fp_expr_type(w->out.scratch.parent, data);
    const fp_type *declared = value->declared;
    bool is_full = declared && declared->dtype && declared->rank != FP_NO_RANK;
    return is_full || (declared && !value->type.dtype) ? *declared : value->type;
}

/* The input's description of the value, if one fits its present role. */
static fp_span original_info(const fp_value *value, fp_info_list role)
{
    const fp_value_record *record = value->origin;
    if (!record)
        return (fp_span){0};
    /* In another graph, a dimension's name would claim that it equals others of that name. */
    if (record->value->graph->origin == value->graph->origin && fp_span_exists(record->info[role]))
        return record->info[role];
    /* The IR cannot spell a map, so any description of one is better than its own. */
    for (int other = 0; other < FP_INFO_LISTS; other++)
        if (value->declared && value->declared->kind == FP_OTHER &&
            fp_span_exists(record->info[other]))
            return record->info[other];
    return (fp_span){0};
}

/* What takes the place of the original's type; empty if nothing does. */
static fp_blob new_type(fp_writer *w, const fp_value *value, fp_span original)
{
    if (!fp_span_exists(original)) {
        fp_type type = best_type(w, value);
        return type.dtype && type.kind != FP_OTHER ? fp_pack_type(w, &type) : (fp_blob){0};
    }
    if (!may_gain_sizes(value))
        return (fp_blob){0};
    const Fp__Onnx__ValueInfo *info = fp_proto_read(&w->out.scratch, &w->out.wire, original,
                                                    &fp__onnx__value_info__descriptor, 0);
    return info ? fill_sizes(w, info->type, value, 0) : (fp_blob){0};
}

void fp_write_info(fp_writer *w, int number, const fp_value *value, fp_info_list role,
                   const char *name)
{
    fp_scratch_recycle(&w->out.scratch);
    fp_span original = original_info(value, role);
    fp_blob type = new_type(w, value, original);
    fp_message message;
    fp_emit_open(&w->out, &message, number, original,
                 FP_FIELD_BIT(INFO_NAME) | (type.len ? FP_FIELD_BIT(INFO_TYPE) : 0));
    fp_emit_text(&w->out, INFO_NAME, name);
    if (type.len)
        fp_emit_blob(&w->out, INFO_TYPE, type);
    fp_emit_close(&w->out);
}

/* A formula may equal a claim in ways that we cannot see; numbers and lone symbols cannot. */
static bool dims_disagree(const fp_writer *w, fp_dim claimed, fp_dim found)
{
    if (fp_dim_same(claimed, found) || !is_known(w, claimed) || !is_known(w, found))
        return false;
    return fp_dim_is_static(claimed) || fp_dim_is_static(found) || fp_dim_as_symbol(found);
}

bool fp_info_is_contradicted(const fp_writer *w, const fp_value *value)
{
    const fp_type *claimed = value->declared, *found = &value->type;
    if (!claimed || claimed->kind == FP_OTHER)
        return false;
    if (claimed->dtype && found->dtype && claimed->dtype != found->dtype)
        return true;
    if (claimed->rank == FP_NO_RANK || found->rank == FP_NO_RANK)
        return false;
    for (int i = 0; claimed->rank == found->rank && i < claimed->rank; i++)
        if (dims_disagree(w, claimed->dims[i], found->dims[i]))
            return true;
    return claimed->rank != found->rank;
}
