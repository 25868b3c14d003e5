/* Reads sources into the page cache ahead of the lanes. A tile's reads are short and scattered,
 * which the cache takes well and a disk does not; these are long and in order. */
#ifndef FP_EXEC_AHEAD_H
#define FP_EXEC_AHEAD_H

#include "exec/queue.h"

/* The context for fp_read_ahead; NULL if there is too little to read. */
void *fp_ahead_new(fp_arena *arena, fp_queue *queue);

/* The thread's function. It ends with the lanes, and leaves any trouble for them to name. */
void *fp_read_ahead(void *context);

#endif
