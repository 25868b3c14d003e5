/* What there is to say about a plan beside an older one. */
#ifndef FP_VIZ_FACTS_CHANGES_H
#define FP_VIZ_FACTS_CHANGES_H

#include "viz/facts/facts.h"

/* "+6.82 GiB (+408%)", or "" if either is unknown; and the tone that goes with it. */
const char *fp_growth_words(fp_arena *arena, int64_t before, int64_t after);
fp_tone fp_growth_tone(int64_t before, int64_t after);

/* What became of the peak, for a view with a diff; and else the plan's own headline. */
fp_headline fp_picture_headline(const fp_view *view);
/* These have nothing to say without a diff. */
fp_table fp_totals_table(const fp_view *view);
fp_table fp_causes_table(const fp_view *view, size_t most);

#endif
