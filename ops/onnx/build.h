/* Making ONNX nodes. Each goes just before `at`, in its module. Nothing here checks the opset. */
#ifndef FP_OPS_ONNX_BUILD_H
#define FP_OPS_ONNX_BUILD_H

#include "ops/kinds/meaning.h"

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
/* Gives a new Squeeze, Unsqueeze or Split its list, as its version takes it. */
void fp_set_operand_ints(fp_node *node, const char *name, fp_ints ints);

/* The dialect's `build`. */
fp_node *fp_onnx_build(fp_node *at, const fp_meaning *meaning);

/* Ways to give `x` the shape of `result`; NULL where one does not serve. If `at` is a Reshape to
 * that shape, they learn from its target. */
fp_node *fp_onnx_reshape_by_same_target(fp_node *at, fp_value *x, const fp_type *result);
fp_node *fp_onnx_reshape_by_axes(fp_node *at, fp_value *x, const fp_type *result);
fp_node *fp_onnx_reshape_by_constant(fp_node *at, fp_value *x, const fp_type *result);

#endif
