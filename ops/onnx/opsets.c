#include "ops/onnx/opsets.h"

#include <string.h>

/* Element types that operators gained together. */
enum { FLOAT, I32, U32, I8, U8, BOOL, TEXT, CPLX, BF16, F8, I4, F4, E8M0, I2, GROUPS };
enum { SEQUENCE_IDENTITY_SINCE = 14, OPTIONAL_IDENTITY_SINCE = 16 };

/* The first opset for each group, or 0. tests/passes/test_opsets.py holds this to onnx.defs.
 * Identity, Shape, Squeeze and Unsqueeze leave out the newest types, for which onnxruntime has no
 * kernel: a model that it loads must not become one that it does not. */
static const struct {
    const char *type;
    int8_t since[GROUPS];
} rows[] = {
    // clang-format off
    /*                   FLOAT I32 U32  I8  U8 BOOL TEXT CPLX BF16 F8  I4  F4 E8M0 I2 */
    {"Add",               { 1,  6,  6, 14, 14,  0,   0,   0,  13,  0,  0,  0,  0,  0}},
    {"Cast",              { 1,  1,  1,  1,  1,  1,   9,   0,  13, 19, 21, 23, 24, 25}},
    {"Concat",            { 1,  4,  4,  4,  4,  4,   4,   4,  13,  0,  0,  0,  0,  0}},
    {"Div",               { 1,  6,  6, 14, 14,  0,   0,   0,  13,  0,  0,  0,  0,  0}},
    {"Expand",            { 8,  8,  8,  8,  8,  8,   8,   8,  13,  0,  0,  0,  0,  0}},
    {"Gather",            { 1,  1,  1,  1,  1,  1,   1,   1,  13,  0,  0,  0,  0,  0}},
    {"Gemm",              { 1,  9,  9,  0,  0,  0,   0,   0,  13,  0,  0,  0,  0,  0}},
    {"Identity",          { 1,  1,  1,  1,  1,  1,   1,   1,  13, 19,  0,  0,  0,  0}},
    {"MatMul",            { 1,  9,  9,  0,  0,  0,   0,   0,  13,  0,  0,  0,  0,  0}},
    {"Mul",               { 1,  6,  6, 14, 14,  0,   0,   0,  13,  0,  0,  0,  0,  0}},
    {"ReduceSum",         { 1,  1,  1,  0,  0,  0,   0,   0,  13,  0,  0,  0,  0,  0}},
    {"Reshape",           { 1,  5,  5,  5,  5,  5,   5,   5,  13, 19, 21, 23, 24, 25}},
    {"SequenceAt",        {11, 11, 11, 11, 11, 11,  11,  11,   0,  0,  0,  0,  0,  0}},
    {"SequenceConstruct", {11, 11, 11, 11, 11, 11,  11,  11,   0,  0,  0,  0,  0,  0}},
    {"Shape",             { 1,  1,  1,  1,  1,  1,   1,   1,  13, 19,  0,  0,  0,  0}},
    {"Slice",             { 1,  1,  1,  1,  1,  1,   1,   1,  13,  0,  0,  0,  0,  0}},
    {"Split",             { 1,  2,  2,  2,  2,  2,   2,   2,  13,  0,  0,  0,  0,  0}},
    {"Sqrt",              { 1,  0,  0,  0,  0,  0,   0,   0,  13,  0,  0,  0,  0,  0}},
    {"Squeeze",           { 1,  1,  1,  1,  1,  1,   1,   1,  13,  0,  0,  0,  0,  0}},
    {"Sub",               { 1,  6,  6, 14, 14,  0,   0,   0,  13,  0,  0,  0,  0,  0}},
    {"Transpose",         { 1,  1,  1,  1,  1,  1,   1,   1,  13, 21, 21, 23, 24, 25}},
    {"Unsqueeze",         { 1,  1,  1,  1,  1,  1,   1,   1,  13,  0,  0,  0,  0,  0}},
    {"Where",             { 9,  9,  9,  9,  9,  9,   9,   9,  16,  0,  0,  0,  0,  0}},
    // clang-format on
};

#define BIT(dtype) (1U << FP_##dtype)

static const uint32_t members[GROUPS] = {
    [FLOAT] = BIT(F16) | BIT(F32) | BIT(F64) | BIT(NO_DTYPE),
    [I32] = BIT(I32) | BIT(I64),
    [U32] = BIT(U32) | BIT(U64),
    [I8] = BIT(I8) | BIT(I16),
    [U8] = BIT(U8) | BIT(U16),
    [BOOL] = BIT(BOOL),
    [TEXT] = BIT(STRING),
    [CPLX] = BIT(C64) | BIT(C128),
    [BF16] = BIT(BF16),
    [F8] = BIT(F8E4M3FN) | BIT(F8E4M3FNUZ) | BIT(F8E5M2) | BIT(F8E5M2FNUZ),
    [I4] = BIT(I4) | BIT(U4),
    [F4] = BIT(F4E2M1),
    [E8M0] = BIT(F8E8M0),
    [I2] = BIT(I2) | BIT(U2),
};

static int first_opset(const char *type, fp_dtype dtype)
{
    for (size_t i = 0; dtype < FP_DTYPE_COUNT && i < FP_COUNT(rows); i++) {
        if (strcmp(rows[i].type, type) != 0)
            continue;
        for (int group = 0; group < GROUPS; group++)
            if (members[group] >> dtype & 1)
                return rows[i].since[group];
    }
    return 0;
}

bool fp_opset_has(const fp_model *model, const char *type, const fp_type *data)
{
    int opset = fp_model_opset(model, ""), since = first_opset(type, data->dtype);
    if (since == 0 || since > opset)
        return false;
    if (strcmp(type, "Identity") != 0 || (data->kind == FP_TENSOR && !data->is_optional))
        return true;
    return opset >= (data->is_optional ? OPTIONAL_IDENTITY_SINCE : SEQUENCE_IDENTITY_SINCE) &&
           first_opset("SequenceAt", data->dtype) > 0;
}
