/* A planned run as the partitioner sees it. */
#ifndef FP_PLANNER_COMPILE_CHAIN_H
#define FP_PLANNER_COMPILE_CHAIN_H

#include "planner/compile/partition.h"
#include "planner/compile/profile.h"
#include "planner/plan/run.h"

/* When each value of a sized model is made and read, by its index. */
typedef struct {
    int made;                  /* -1 for inputs and weights */
    int first_read, last_read; /* -1 if no node reads it */
} fp_life;

typedef struct {
    const fp_sized *sized;
    const fp_plan_run *run;
    int *step_of; /* by node index; a subgraph's nodes have their owner's */
    fp_life *lives;
} fp_timeline;

fp_timeline fp_timeline_of(fp_arena *arena, const fp_sized *sized, const fp_plan_run *run);

/* All but the glue. Unknown sizes count as nothing, and the constants that the compiler invents as
 * weights. With `skips_bounded`, sizes that are only bounded count as nothing too. */
fp_chain fp_chain_of(fp_arena *arena, const fp_timeline *timeline, const fp_profile *profile,
                     bool skips_bounded);

/* Which cuts may not be made: those that a value could not cross, and those that would part a
 * mutation from its storage, a quantization pair or a fusable group. Pairs and groups count only
 * where their nodes are at most `farthest` steps apart. */
bool *fp_glue(fp_arena *arena, const fp_timeline *timeline, int farthest);

#endif
