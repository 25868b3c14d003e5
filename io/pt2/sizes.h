/* Sizes as torch.export writes them: numbers, or SymPy's srepr of an expression over symbols. */
#ifndef FP_IO_PT2_SIZES_H
#define FP_IO_PT2_SIZES_H

#include "base/json.h"
#include "base/map.h"
#include "ir/dim.h"

typedef struct fp_pt2_sizes fp_pt2_sizes;

/* `ranges` is the program's range_constraints. `spellings`, of `arena`, gets each symbol's text by
 * its name. */
fp_pt2_sizes *fp_pt2_sizes_new(fp_arena *scratch, fp_dims *dims, fp_json ranges, fp_arena *arena,
                               fp_map *spellings);

/* Learns a symbol's example from a size of the inputs, be that `s0` or `2*s0 + 1`. Call it for all
 * of those before reading any. */
void fp_pt2_note_example(fp_pt2_sizes *sizes, fp_json size);

/* Until further notice, each new size that depends on data is at most `bound`, which may be NULL.
 */
void fp_pt2_bound_new_sizes(fp_pt2_sizes *sizes, const fp_dim *bound);

/* Reads a SymInt; false if it is none. What we cannot follow exactly becomes an opaque symbol. */
bool fp_pt2_read_size(fp_pt2_sizes *sizes, fp_json size, fp_dim *dim);

#endif
