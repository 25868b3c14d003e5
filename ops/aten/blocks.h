/* A block under no_grad or autocast is a call that runs its body once, on the arguments after it.
 * In the IR the body has no inputs and reads outer values, so that constants reach into it; the
 * writer lists them again. Other higher-order operators keep their operands and bodies' inputs. */
#ifndef FP_OPS_ATEN_BLOCKS_H
#define FP_OPS_ATEN_BLOCKS_H

#include <string.h>

#include "ir/graph.h"

static inline bool fp_aten_is_block(const fp_node *node)
{
    return strcmp(node->domain, "higher_order") == 0 &&
           (strcmp(node->type, "wrap_with_set_grad_enabled") == 0 ||
            strcmp(node->type, "wrap_with_autocast") == 0);
}

#endif
