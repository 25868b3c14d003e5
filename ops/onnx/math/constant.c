/* Constant, whose one attribute may hold its value in several forms. */
#include <string.h>

#include "ops/rule.h"

static const fp_attr *content(const fp_rule *c)
{
    for (int i = 0; i < c->node->attr_count; i++)
        if (strstr(c->node->attrs[i].name, "value"))
            return &c->node->attrs[i];
    return NULL;
}

static fp_status constant_shape(fp_rule *c)
{
    const fp_attr *attr = content(c);
    fp_dim length = fp_dim_of(attr ? attr->count : 0);
    switch (attr ? attr->kind : FP_ATTR_OTHER) {
    case FP_ATTR_TENSOR:
    case FP_ATTR_STORED:
        return fp_set_out_type(c, 0, *attr->tensor->declared);
    case FP_ATTR_INT:
    case FP_ATTR_INTS:
        return fp_set_out(c, 0, FP_I64, attr->kind == FP_ATTR_INTS, &length);
    case FP_ATTR_FLOAT:
    case FP_ATTR_FLOATS:
        return fp_set_out(c, 0, FP_F32, attr->kind == FP_ATTR_FLOATS, &length);
    case FP_ATTR_STRING:
    case FP_ATTR_STRINGS:
        return fp_set_out(c, 0, FP_STRING, attr->kind == FP_ATTR_STRINGS, &length);
    default:
        return FP_DECLINE(c, "it has no value");
    }
}

static fp_ex recipe_of(fp_rule *c, const fp_attr *attr)
{
    switch (attr->kind) {
    case FP_ATTR_TENSOR:
    case FP_ATTR_STORED:
        return attr->tensor->weight->data;
    case FP_ATTR_INT:
        return fp_ex_integer(c->b, FP_I64, attr->integer);
    case FP_ATTR_INTS:
        return fp_ex_data(c->b, FP_I64, FP_SHAPE(attr->count), attr->integers);
    case FP_ATTR_FLOAT:
        return fp_ex_real(c->b, FP_F32, attr->real);
    case FP_ATTR_FLOATS:
        return fp_ex_data(c->b, FP_F64, FP_SHAPE(attr->count), attr->reals);
    default:
        return NULL;
    }
}

static fp_status constant_lower(fp_rule *c)
{
    fp_ex x = recipe_of(c, content(c));
    if (!x)
        return FP_DECLINE(c, "%s values cannot be computed", fp_dtype_name(fp_out(c, 0)->dtype));
    return fp_set_expr(c, 0, x);
}

static const fp_op rows[] = {
    {"Constant",
     1,
     {0, 0},
     .kind = FP_KIND_CONSTANT,
     .shape = constant_shape,
     .lower = constant_lower},
};

FP_FAMILY(fp_constant_family, "", rows);
