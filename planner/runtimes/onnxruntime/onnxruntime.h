/* The parts of the onnxruntime models, in the order that a plan uses them. */
#ifndef FP_PLANNER_RUNTIMES_ONNXRUNTIME_ONNXRUNTIME_H
#define FP_PLANNER_RUNTIMES_ONNXRUNTIME_ONNXRUNTIME_H

#include "planner/run/tasks.h"
#include "planner/runtimes/onnxruntime/bfc.h"
#include "planner/runtimes/onnxruntime/session.h"

/* The keys of --runtime. Each names the value that is not the default. */
enum { FP_ORT_NO_ARENA, FP_ORT_NO_PATTERN, FP_ORT_EXTEND_SAME, FP_ORT_NO_OPTIMIZING, FP_ORT_KEYS };

/* A program's `state`. */
typedef struct {
    const fp_ort_session *session;
    bool *is_placed; /* by node index, for all graphs together: is it in a task yet? */
    FP_LIST(const fp_value *) tensors; /* by store: the one that it was made for, or NULL */
} fp_ort_state;

/* tasks.c: makes a task of each kernel, in turn. */
FP_MUST_USE fp_status fp_ort_add_tasks(fp_tasks *tasks, const fp_ort_session *s, fp_error *err);

/* kernels.c */

/* The input that the kernel may write its result over, or NULL. */
const fp_value *fp_ort_overwritable(const fp_node *kernel);
void fp_ort_describe_cpu(fp_call *call, const fp_node *kernel);
void fp_ort_describe_cuda(fp_call *call, const fp_node *kernel);

/* reuse.c */
void fp_ort_reuse(fp_program *program);

/* weights.c */

typedef struct {
    int64_t load_peak_bytes;                 /* resident on the host */
    int64_t resident_bytes;                  /* likewise, once the session has been called */
    int64_t holes_bytes, largest_hole_bytes; /* of those, what is free for the caller's blocks */
    FP_LIST(int64_t) sizes;                  /* of the weights that it ends up with */
} fp_ort_weights;

fp_ort_weights fp_ort_weigh(fp_arena *arena, const fp_program *program, int64_t file_bytes);

/* decoding.c */

/* The calls of the decode loop that ends in the planned one; 0 if it is planned by itself. */
int64_t fp_ort_decode_steps(const fp_program *program);
/* In such a loop, is this input an earlier call's output, and so in the arena? */
bool fp_ort_is_fed_back(const fp_program *program, const fp_value *input);
/* Leaves the arena as the last call finds it. */
void fp_ort_replay_decoding(const fp_program *program, int64_t steps, fp_bfc *bfc);

/* calls.c */
void fp_ort_reserve(const fp_program *program, fp_plan_run *run);

#endif
