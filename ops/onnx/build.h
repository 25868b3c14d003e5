/* Making ONNX nodes. Each goes just before `at`, in its module. Nothing here checks the opset. */
#ifndef FP_OPS_ONNX_BUILD_H
#define FP_OPS_ONNX_BUILD_H

#include "ops/kinds/meaning.h"
#include "ops/sizer.h"

/* The count and the array that the next two take. */
#define FP_INPUTS(...) \
    (int)(sizeof((fp_value *[]){__VA_ARGS__}) / sizeof(fp_value *)), ((fp_value *[]){__VA_ARGS__})

/* A node of ONNX's own domain, whose one output is yet to be set. */
fp_node *fp_onnx_node(fp_node *at, const char *type, int count, fp_value *const *inputs);
/* The same with a new value as its output, which is returned. */
fp_value *fp_emit(fp_node *at, const char *type, const char *name, int count,
                  fp_value *const *inputs);
fp_value *fp_emit_constant(fp_node *at, const char *name, fp_dtype dtype, fp_shape shape,
                           const void *data);
fp_value *fp_emit_ints(fp_node *at, const char *name, fp_ints ints);
/* Gives a new Squeeze, Unsqueeze, Split or ReduceSum its list, as its version takes it. */
void fp_set_operand_ints(fp_node *node, const char *name, fp_ints ints);

/* The dialect's `can_cut`, `can_reshape` and `build`. */
bool fp_onnx_can_reshape(const fp_model *model, const fp_type *from, const fp_type *to);
bool fp_onnx_can_cut(const fp_model *model, const fp_type *type);
fp_node *fp_onnx_build(fp_node *at, const fp_meaning *meaning);

/* Ways to give `x` the shape of `result`; NULL where one does not serve. If `at` is a Reshape to
 * that shape, they learn from its target. */
fp_node *fp_onnx_reshape_by_same_target(fp_node *at, fp_value *x, const fp_type *result);
fp_node *fp_onnx_reshape_by_axes(fp_node *at, fp_value *x, const fp_type *result);
fp_node *fp_onnx_reshape_by_constant(fp_node *at, fp_value *x, const fp_type *result);
fp_node *fp_onnx_reshape_by_sizes(fp_node *at, fp_value *x, const fp_type *result, fp_sizer *sizer);

#endif
