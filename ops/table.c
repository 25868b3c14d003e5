#include "ops/op.h"

#include <string.h>

#include "base/map.h"

static const fp_family *const *const folders[] = {
    fp_math_families,    fp_tensor_families, fp_nn_families,
    fp_control_families, fp_ml_families,     fp_aten_families,
};

const fp_family *fp_op_family(size_t index)
{
    for (size_t i = 0; i < FP_COUNT(folders); i++)
        for (const fp_family *const *family = folders[i]; *family; family++)
            if (index-- == 0)
                return *family;
    return NULL;
}

/* The rows that share a name. */
typedef struct row {
    const char *domain;
    const fp_op *op;
    struct row *next;
} row;

struct fp_op_table {
    fp_map *by_name;
};

fp_op_table *fp_op_table_new(fp_arena *arena)
{
    fp_op_table *table = FP_NEW(arena, fp_op_table, 1);
    table->by_name = fp_map_new(arena);
    const fp_family *family;
    for (size_t i = 0; (family = fp_op_family(i)); i++)
        for (const fp_op *op = family->ops; op < family->ops + family->count; op++) {
            void **slot = fp_map_slot_text(table->by_name, op->name);
            row new = {family->domain, op, *slot};
            *slot = FP_COPY(arena, &new, 1);
        }
    return table;
}

const fp_op *fp_op_named(const fp_op_table *table, const fp_node *node, const char *name,
                         size_t length)
{
    /* onnxruntime takes a domain that the file does not import at its newest version. */
    int version = *node->domain && !node->version ? INT_MAX : node->version;
    const fp_op *best = NULL;
    for (const row *r = fp_map_get(table->by_name, name, length); r; r = r->next)
        if (strcmp(r->domain, node->domain) == 0 && r->op->since <= version &&
            (!best || r->op->since > best->since))
            best = r->op;
    return best;
}

const fp_op *fp_op_find(const fp_op_table *table, const fp_node *node)
{
    bool is_too_new = !*node->domain && node->version > FP_NEWEST_OPSET;
    return is_too_new ? NULL : fp_op_named(table, node, node->type, strlen(node->type));
}

bool fp_node_holds_weight(const fp_node *node)
{
    return fp_node_is(node, "Constant");
}

bool fp_conv_is_transposed(const fp_node *node)
{
    return node->op->mode == FP_TRANSPOSED || fp_attr_int(node, "transposed", 0);
}
