/* The policy that joins budgets to a schedule: lanes are chosen, tiles are fitted to them, and both
 * are done again where the outcome asks for it. */
#ifndef FP_PLANNER_FOLD_TILE_PLAN_H
#define FP_PLANNER_FOLD_TILE_PLAN_H

#include "planner/fold/budget.h"

typedef struct {
    /* The caller fills these. */
    fp_arena *arena; /* its tree's bytes count against the host budget */
    const fp_payloads *payloads;
    fp_workload work;      /* of the payloads */
    int64_t tile_bytes;    /* as in fp_schedule_limits */
    bool prefer_device;    /* likewise */
    int64_t later_bytes;   /* what the tree will still grow by */
    bool counts_tree_peak; /* false if an earlier plan has answered for what it has held so far */

    fp_fold_budget budget;
    fp_schedule schedule;
    fp_misfits misfits;
    fp_peaks peaks; /* if it does not fit, the least that it could start in */
    bool fits;
} fp_tile_plan;

void fp_plan_tiles(fp_tile_plan *plan, fp_fold_budget given);

/* These plan again with less, if the plan would take more than is free. Only the card can leave it
 * not fitting. */
void fp_shrink_to_host(fp_tile_plan *plan, int64_t resident_bytes, int64_t free_bytes);
void fp_shrink_to_card(fp_tile_plan *plan, int64_t free_bytes);

/* Would a card win back the time that it takes to start? */
bool fp_card_would_pay(const fp_workload *work, const fp_fold_budget *budget);

/* Why the node of one of the plan's misfits is not folded. `option` sets the host budget. */
const char *fp_misfit_reason(const fp_tile_plan *plan, const fp_misfit *misfit, const char *option);

#endif
