/* Shortens the stretches of a graph that its state keeps from being cut. */
#ifndef FP_PASSES_SINK_STATE_H
#define FP_PASSES_SINK_STATE_H

#include "ir/graph.h"

/* Moves the first node that touches each written buffer down to the next node that depends on it.
 */
void fp_sink_state(fp_model *model);

#endif
