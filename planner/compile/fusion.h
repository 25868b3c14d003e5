/* What a run would hold if attention that the graph spells out were one kernel. */
#ifndef FP_PLANNER_COMPILE_FUSION_H
#define FP_PLANNER_COMPILE_FUSION_H

#include "planner/compile/chain.h"

/* A copy of the run whose steps and activation peak are without those attentions' scores. */
fp_plan_run fp_fuse_attention(fp_arena *arena, const fp_timeline *timeline);

#endif
