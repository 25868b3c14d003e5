/* Parses and evaluates a formula in one pass.
 *
 * With `dims`, it computes expressions. Without, it computes plain numbers that stop at INT64_MAX,
 * so that an absurd size stays absurd instead of becoming unknown. */
#include "planner/run/formula.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "planner/run/tensor.h"

enum { MAX_DEPTH = 64 };

typedef struct {
    const char *text, *at;
    const fp_node *node; /* NULL when only checking */
    const fp_sized *sized;
    fp_dims *dims;
    int depth;
    bool met_unknown;
    fp_error *err;
} parser;

typedef enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, CEIL_DIVIDE, LEAST, MOST } operation;

static fp_status sum(parser *p, fp_dim *result);

static fp_status refuse(const parser *p, const char *problem)
{
    return fp_fail(p->err, FP_INVALID, "'%.200s', column %d: %s", p->text,
                   (int)(p->at - p->text) + 1, problem);
}

static bool accept(parser *p, char wanted)
{
    while (isspace((unsigned char)*p->at))
        p->at++;
    bool is_there = *p->at == wanted;
    p->at += is_there && wanted;
    return is_there;
}

static fp_status expect(parser *p, char wanted)
{
    char problem[16];
    snprintf(problem, sizeof problem, "expected '%c'", wanted);
    return accept(p, wanted) ? FP_OK : refuse(p, problem);
}

static int64_t combine_numbers(operation op, int64_t a, int64_t b)
{
    switch (op) {
    case ADD:
        return fp_add_sat(a, b);
    case SUBTRACT:
        return a == INT64_MAX ? a : fp_add_sat(a, fp_mul_sat(b, -1));
    case MULTIPLY:
        return fp_mul_sat(a, b);
    case DIVIDE:
        return a == INT64_MAX ? a : a / b - (a % b < 0);
    case CEIL_DIVIDE:
        return a == INT64_MAX ? a : a / b + (a % b > 0);
    case LEAST:
        return fp_min(a, b);
    default:
        return fp_max(a, b);
    }
}

static fp_status combine(parser *p, operation op, fp_dim *a, fp_dim b)
{
    static fp_dim (*const symbolic[])(fp_dims *, fp_dim, fp_dim) = {
        fp_dim_add,      fp_dim_sub, fp_dim_mul, fp_dim_floor_div,
        fp_dim_ceil_div, fp_dim_min, fp_dim_max};
    if (!p->node || p->met_unknown)
        return FP_OK;
    if ((op == DIVIDE || op == CEIL_DIVIDE) && fp_dim_is_static(b) && b.n <= 0)
        return refuse(p, "the divisor is not above zero");
    if (fp_dim_is_static(*a) && fp_dim_is_static(b))
        *a = fp_dim_of(combine_numbers(op, a->n, b.n));
    else
        *a = symbolic[op](p->dims, *a, b);
    return FP_OK;
}

static fp_status number(parser *p, int64_t *result)
{
    bool is_negative = accept(p, '-');
    if (!isdigit((unsigned char)*p->at))
        return refuse(p, "expected a whole number");
    for (*result = 0; isdigit((unsigned char)*p->at); p->at++)
        *result = fp_add_sat(fp_mul_sat(*result, 10), *p->at - '0');
    *result *= is_negative ? -1 : 1;
    return FP_OK;
}

/* Reads "in2", and finds that input's rank. */
static fp_status input(parser *p, const fp_value **value, int *rank)
{
    int64_t index;
    if (!accept(p, 'i') || *p->at != 'n')
        return refuse(p, "expected an input, such as in0");
    p->at++;
    FP_TRY(number(p, &index));
    *rank = FP_NO_RANK;
    if (!p->node)
        return FP_OK;
    *value = index >= 0 && index < p->node->input_count ? p->node->inputs[index].value : NULL;
    if (!*value)
        return refuse(p, "the node has no such input");
    *rank = p->sized ? fp_sized_value(p->sized, *value)->rank : (*value)->type.rank;
    p->met_unknown |= *rank == FP_NO_RANK;
    return FP_OK;
}

static fp_dim dimension(parser *p, const fp_value *value, int64_t axis)
{
    if (!p->sized)
        return value->type.dims[axis];
    int64_t size = fp_sized_value(p->sized, value)->dims[axis];
    p->met_unknown |= size == FP_NO_SIZE;
    return fp_dim_of(size);
}

static fp_status indexed_input(parser *p, fp_dim *result)
{
    const fp_value *value;
    int rank;
    int64_t axis;
    FP_TRY(input(p, &value, &rank));
    FP_TRY(expect(p, '['));
    FP_TRY(number(p, &axis));
    if (rank != FP_NO_RANK && (axis < -rank || axis >= rank))
        return refuse(p, "the input has no such axis");
    if (rank != FP_NO_RANK)
        *result = dimension(p, value, axis < 0 ? axis + rank : axis);
    return expect(p, ']');
}

static fp_status element_count(parser *p, fp_dim *result)
{
    const fp_value *value;
    int rank;
    FP_TRY(input(p, &value, &rank));
    *result = fp_dim_of(1);
    for (int axis = 0; axis < rank; axis++)
        FP_TRY(combine(p, MULTIPLY, result, dimension(p, value, axis)));
    return expect(p, ')');
}

static fp_status function(parser *p, const char *name, fp_dim *result)
{
    static const char *const names[] = {[CEIL_DIVIDE] = "ceil_div", "min", "max"};
    if (strcmp(name, "numel") == 0)
        return element_count(p, result);
    for (operation op = CEIL_DIVIDE; op <= MOST; op++) {
        fp_dim second;
        if (strcmp(name, names[op]) != 0)
            continue;
        FP_TRY(sum(p, result));
        FP_TRY(expect(p, ','));
        FP_TRY(sum(p, &second));
        FP_TRY(combine(p, op, result, second));
        return expect(p, ')');
    }
    return refuse(p, "the functions are min, max, ceil_div and numel");
}

/* An integer attribute, or `name[i]` from a list of them. */
static fp_status attribute(parser *p, const char *name, fp_dim *result)
{
    int64_t index = 0;
    bool is_indexed = accept(p, '[');
    if (is_indexed) {
        FP_TRY(number(p, &index));
        FP_TRY(expect(p, ']'));
    }
    if (!p->node)
        return FP_OK;
    const fp_attr *attr = fp_attr_find(p->node, name);
    if (attr && !is_indexed && attr->kind == FP_ATTR_INT)
        *result = fp_dim_of(attr->integer);
    else if (attr && is_indexed && attr->kind == FP_ATTR_INTS && index >= 0 && index < attr->count)
        *result = fp_dim_of(attr->integers[index]);
    else
        return refuse(p, "the node has no such integer attribute");
    return FP_OK;
}

static fp_status factor(parser *p, fp_dim *result)
{
    *result = fp_dim_of(0);
    if (accept(p, '(')) {
        FP_TRY(sum(p, result));
        return expect(p, ')');
    }
    if (isdigit((unsigned char)*p->at))
        return number(p, &result->n);
    if (strncmp(p->at, "in", 2) == 0 && isdigit((unsigned char)p->at[2]))
        return indexed_input(p, result);
    char name[64];
    size_t length = 0;
    while (length + 1 < sizeof name && (isalnum((unsigned char)*p->at) || *p->at == '_'))
        name[length++] = *p->at++;
    name[length] = '\0';
    if (!length)
        return refuse(p, "expected a number, a name or '('");
    return accept(p, '(') ? function(p, name, result) : attribute(p, name, result);
}

static fp_status product(parser *p, fp_dim *result)
{
    FP_TRY(factor(p, result));
    for (bool is_times; (is_times = accept(p, '*')) || accept(p, '/');) {
        fp_dim operand;
        p->at += !is_times && *p->at == '/'; /* as Python spells it */
        FP_TRY(factor(p, &operand));
        FP_TRY(combine(p, is_times ? MULTIPLY : DIVIDE, result, operand));
    }
    return FP_OK;
}

static fp_status sum(parser *p, fp_dim *result)
{
    if (++p->depth > MAX_DEPTH)
        return refuse(p, "the brackets nest too deeply");
    FP_TRY(product(p, result));
    for (bool is_plus; (is_plus = accept(p, '+')) || accept(p, '-');) {
        fp_dim operand;
        FP_TRY(product(p, &operand));
        FP_TRY(combine(p, is_plus ? ADD : SUBTRACT, result, operand));
    }
    p->depth--;
    return FP_OK;
}

static fp_status evaluate(parser *p, fp_dim *result)
{
    p->at = p->text;
    FP_TRY(sum(p, result));
    if (!accept(p, '\0'))
        return refuse(p, "expected +, -, * or /");
    if (p->node && !p->met_unknown && fp_dim_is_static(*result) && result->n < 0)
        return fp_fail(p->err, FP_INVALID, "'%.200s' comes to less than zero", p->text);
    return FP_OK;
}

fp_status fp_formula_check(const char *text, fp_error *err)
{
    fp_dim ignored;
    return evaluate(&(parser){text, .err = err}, &ignored);
}

fp_status fp_formula_dim(const char *text, const fp_node *node, fp_dim *dim, fp_error *err)
{
    parser p = {text, .node = node, .dims = node->graph->model->dims, .err = err};
    FP_TRY(evaluate(&p, dim));
    if (p.met_unknown)
        *dim = fp_dim_unknown(p.dims, "its hint needs an input whose shape is not known");
    return FP_OK;
}

fp_status fp_formula_bytes(const char *text, const fp_sized *sized, const fp_node *node,
                           int64_t *size_bytes, fp_error *err)
{
    parser p = {text, .node = node, .sized = sized, .err = err};
    fp_dim result;
    FP_TRY(evaluate(&p, &result));
    *size_bytes = p.met_unknown ? FP_NO_SIZE : result.n;
    return FP_OK;
}
