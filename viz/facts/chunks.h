/* What there is to say about the regions that run in pieces. fp_chunk_table is in facts.h. */
#ifndef FP_VIZ_FACTS_CHUNKS_H
#define FP_VIZ_FACTS_CHUNKS_H

#include "viz/facts/facts.h"

/* How one of fold.chunks runs, and what that gains: "8 pieces · saves 1.50 GiB". */
const char *fp_region_words(const fp_view *view, size_t region);

#endif
