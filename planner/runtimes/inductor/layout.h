/* Storing prims, and fixing their layouts. A buffer's strides stay open until something depends on
 * them; a reader that needs others then gets a copy. */
#ifndef FP_PLANNER_RUNTIMES_INDUCTOR_LAYOUT_H
#define FP_PLANNER_RUNTIMES_INDUCTOR_LAYOUT_H

#include "planner/runtimes/inductor/loads.h"

typedef struct {
    fp_prim_graph *g;
    fp_buffers buffers;
    fp_tracer tracer;
    int time;
    bool may_pad; /* while this prim is lowered */
} fp_lowering;

/* What a view shows, through all views that are not stored; else the prim itself. */
fp_prim *fp_viewed(fp_prim *prim);
/* Of a prim that is stored. */
fp_tensor fp_stored_layout(const fp_prim *prim);

/* The prim's type, dense in each of the two usual orders. */
fp_tensor fp_row_major(const fp_prim *prim);
fp_tensor fp_channels_last(const fp_prim *prim);

/* Notes when the formula was made, and how large it is. */
void fp_measure_formula(fp_lowering *l, fp_prim *prim);
/* Gives the prim a buffer of this layout. */
fp_buffer *fp_store_as(fp_lowering *l, fp_prim *prim, const fp_tensor *layout);
/* Stores the prim, or what it views, with its layout left open. */
void fp_store_prim(fp_lowering *l, fp_prim *prim);
/* A stored copy, with its layout left open. */
fp_prim *fp_store_copy(fp_lowering *l, fp_prim *prim);
/* A view of what is stored is stored too, if strides can give it. */
void fp_store_view(fp_lowering *l, fp_prim *view);

/* Fixes an open layout to suit the buffer's own loads. */
void fp_decide_layout(fp_lowering *l, fp_buffer *buffer);
/* Makes long strides multiples of a cache line, where that is allowed. */
void fp_pad_strides(const fp_lowering *l, fp_tensor *layout);

/* These return the prim, or a copy. */

/* Stored, with any strides. */
fp_prim *fp_require_strides(fp_lowering *l, fp_prim *prim);
/* With its axes in the order of those of `like`. */
fp_prim *fp_require_order(fp_lowering *l, fp_prim *prim, const fp_tensor *like, bool may_pad);
/* In that order, and dense. */
fp_prim *fp_require_dense(fp_lowering *l, fp_prim *prim, const fp_tensor *like);

/* Each of these lowers a prim of one form, in calls.c. */
void fp_lower_cat(fp_lowering *l, fp_prim *cat);
void fp_store_scatter(fp_lowering *l, fp_prim *prim, bool is_only_user);
void fp_store_product(fp_lowering *l, fp_prim *prim);
void fp_store_conv(fp_lowering *l, fp_prim *prim);
void fp_store_call(fp_lowering *l, fp_prim *prim);
void fp_store_restride(fp_lowering *l, fp_prim *prim);

#endif
