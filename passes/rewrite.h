/* Rewrites of one node at a time, and what they are written with.
 *
 * The pipeline sweeps each graph in order, inferring as it goes, and offers every node to the
 * rewrites listed for its operator. A rewrite may add nodes just before that node, and change or
 * remove it and earlier ones. The sweep resumes at what was added, so new values have no type until
 * the rewrite has returned. Every rewrite must leave the graph simpler, or the sweep never ends.
 *
 * A rewrite adds all that it needs before it changes anything. Its first change is admitted only if
 * the model's opset has each new operator for its dtype, and each new weight is in range (range.h).
 * If not, that change and the later ones do nothing, and the pipeline takes the additions back. So
 * no rewrite checks either itself. */
#ifndef FP_PASSES_REWRITE_H
#define FP_PASSES_REWRITE_H

#include "passes/pass.h"

/* A file lists its rewrites in an array that ends with a zeroed row. */
typedef struct {
    const char *type; /* an operator of ONNX's own domain, or NULL for any */
    /* True if it changed something. The node is known to inference, not pinned, and has inputs and
     * outputs in the numbers that its operator needs. */
    bool (*apply)(fp_pass *p, fp_node *node);
} fp_rewrite;

/* Infers and rewrites what has just been added before `node`, for a rewrite that needs the result.
 */
FP_MUST_USE fp_status fp_sweep_before(fp_pass *p, fp_node *node);

/* A pass over a whole graph puts these around each edit that adds nodes before `at`. The second
 * takes what the first returned, and is false if the edit was refused. */
fp_edit fp_begin_edit(fp_pass *p, fp_node *at);
bool fp_end_edit(fp_pass *p, fp_edit outer);
/* May the edit go ahead, with one more node of `type` on these inputs unless that is NULL? The
 * functions under "Changing" ask this. A rewrite that changes the graph directly must ask first. */
bool fp_admit(fp_pass *p, const char *type, int count, fp_value *const *inputs);

/* Looking. */

/* `types` ends with NULL. */
bool fp_node_is_one_of(const fp_node *node, const char *const *types);
/* The type of an input that is present. */
const fp_type *fp_input_type(const fp_node *node, int index);
/* The node that makes an input, if it is known, not pinned and of that type (or NULL for any). */
fp_node *fp_producer(const fp_node *node, int index, const char *type);
/* The same, if it is in the node's graph and nothing else reads that input. */
fp_node *fp_sole_producer(const fp_node *node, int index, const char *type);
/* Is output 0 the only one that is read? */
bool fp_only_first_output_is_read(const fp_node *node);
/* Does the input come straight from a quantization operator? */
bool fp_input_is_quantized(const fp_node *node, int index);
/* Does `part` broadcast to `whole` without enlarging it, for all values of the symbols? */
bool fp_broadcasts_into(const fp_type *part, const fp_type *whole);
/* Would a tensor of this constant's size, made from it by its one reader, take the place of the
 * weights behind it, rather than be stored beside them? */
bool fp_constant_is_unshared(const fp_value *value);
/* A Transpose's permutation, if it is a valid one. */
bool fp_transpose_order(const fp_node *node, fp_shape *order);

/* Reading constants. Results last as long as the pass. */

/* A constant of at most a MiB as a leaf in memory; else NULL, as for a NULL value. */
const fp_expr *fp_read_constant(fp_pass *p, const fp_value *value);
/* Is it a constant with elements, all of them `number`? False too if it is costly to tell. */
bool fp_constant_is_all(fp_pass *p, const fp_value *value, double number);
/* Integers that are an attribute in older versions of an operator and an input in newer ones. */
fp_ints fp_read_ints(fp_pass *p, const fp_node *node, const char *attribute, int index);

/* Adding nodes before `at`. Values are named after `source` and their `role`. */

const char *fp_derived_name(const fp_value *source, const char *role);
fp_value *fp_emit(fp_node *at, const char *type, const char *name, int count,
                  fp_value *const *inputs);
fp_value *fp_emit_constant(fp_node *at, const char *name, fp_dtype dtype, fp_shape shape,
                           const void *data);
fp_value *fp_emit_ints(fp_node *at, const char *name, fp_ints ints);
/* `value` in `dtype`, given that it has dtype `from`. */
fp_value *fp_emit_cast(fp_node *at, fp_value *value, fp_dtype from, fp_dtype dtype);
fp_value *fp_emit_reshape(fp_node *at, fp_value *value, fp_shape shape);

/* The count and the array that fp_emit and fp_replace_node take. */
#define FP_INPUTS(...) \
    (int)(sizeof((fp_value *[]){__VA_ARGS__}) / sizeof(fp_value *)), ((fp_value *[]){__VA_ARGS__})

void fp_set_int(fp_node *node, const char *name, int64_t integer);
void fp_set_ints(fp_node *node, const char *name, fp_ints ints);
/* Gives a new Squeeze, Unsqueeze or Split its list, as its version takes it. */
void fp_set_operand_ints(fp_node *node, const char *name, fp_ints ints);

/* Changing. Each of these also removes the nodes that it leaves unread. */

void fp_retire(fp_pass *p, fp_node *node);
void fp_rewire(fp_pass *p, fp_node *node, int index, fp_value *value);
/* A new node, without attributes, takes the node's place, name and first output. */
fp_node *fp_replace_node(fp_pass *p, fp_node *node, const char *type, int count,
                         fp_value *const *inputs);
/* The node moves to the place of its only reader, and gives what that gave. */
void fp_take_over(fp_pass *p, fp_node *node, fp_node *reader);
/* `value` stands for the node's first output. False if the node is an Identity that has to stay. */
bool fp_replace_with(fp_pass *p, fp_node *node, fp_value *value);
/* The same for all of its outputs. */
void fp_replace_outputs(fp_pass *p, fp_node *node, fp_value *const *values);

#endif
