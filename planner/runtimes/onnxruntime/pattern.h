/* Patterns of kernels, written as calls: "Mul(x,Sigmoid(x))".
 *
 * A call names its operators, as in "Relu|Tanh(x)", and as many of the first inputs as matter;
 * those of Add and Mul may be swapped. A small letter stands for any tensor, but for the same one
 * each time, and "d=Sub(x,y)" gives one to a call's result. Three are special: `w` is any constant,
 * `k` any constant of one element, and `1` that number. */
#ifndef FP_PLANNER_RUNTIMES_ONNXRUNTIME_PATTERN_H
#define FP_PLANNER_RUNTIMES_ONNXRUNTIME_PATTERN_H

#include "planner/runtimes/onnxruntime/session.h"

enum { FP_ORT_MOST_MATCHED = 16 };

typedef struct {
    fp_value *named['z' - 'a' + 1];
    fp_node *kernels[FP_ORT_MOST_MATCHED]; /* operands before their readers */
    int count;
} fp_ort_match;

#define FP_ORT_NAMED(match, letter) ((match).named[(letter) - 'a'])

/* False if the pattern needs an operator that the session has never had. */
bool fp_ort_may_occur(const fp_ort_session *s, const char *pattern);
bool fp_ort_looks_like(fp_value *tensor, const char *pattern, fp_ort_match *match);
/* The same for a kernel's result, where nothing else reads what is made on the way. */
bool fp_ort_can_fuse(const fp_node *kernel, const char *pattern, fp_ort_match *match);
/* Replaces the kernels by one with the first one's attributes, which reads all that they read. */
fp_node *fp_ort_fuse(fp_ort_session *s, const fp_ort_match *match, const char *type);

/* Is it a constant of one element, which is 0 or 1 as asked? */
bool fp_ort_is_number(const fp_value *tensor, int number);

#endif
