/* What the CUDA back end offers the run planner: a card's figures, and answers from its cuDNN. */
#ifndef FP_EXEC_PROBE_H
#define FP_EXEC_PROBE_H

#include "planner/run/target.h"

typedef struct fp_probe {
    fp_oracle oracle;
    fp_target target; /* its context is FP_NO_SIZE if other processes kept it from being measured */
    void (*close)(void *probe);
} fp_probe;

#endif
