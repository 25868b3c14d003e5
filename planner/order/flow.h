/* A graph reduced to what ordering needs: tasks, the stores that they make and use, and sizes.
 *
 * A store is one allocation, with all its views. It is alive from the start of the task that makes
 * it to the end of the last task that uses it. Tasks are numbered in an order that is valid. */
#ifndef FP_PLANNER_ORDER_FLOW_H
#define FP_PLANNER_ORDER_FLOW_H

#include <stdbool.h>

#include "base/arena.h"
#include "base/size.h"

#define FP_NONE (-1)

/* A list of numbers for each of several things, packed. */
typedef struct {
    int *start, *items;
} fp_rows;

typedef struct {
    const int *items;
    int count;
} fp_row;

static inline fp_row fp_row_at(fp_rows rows, int index)
{
    return (fp_row){rows.items + rows.start[index], rows.start[index + 1] - rows.start[index]};
}

typedef struct {
    int row, item;
} fp_pair;
typedef FP_LIST(fp_pair) fp_pairs;

typedef struct {
    int64_t size_bytes;
    int maker;    /* FP_NONE if it is there from the start */
    bool is_held; /* by the caller: alive to the end, and never overwritten */
} fp_store;

/* What a flow is made from. Pairs may repeat. */
typedef struct {
    int task_count;
    FP_LIST(fp_store) stores;
    int64_t *workspace_bytes; /* by task */
    fp_pairs uses;            /* task, store; implies that the task follows the store's maker */
    fp_pairs follows;         /* task, an earlier task */
    /* Task, a store that it uses. If no later task uses that store, the task's first new store,
     * which is of the same size, takes its place. */
    fp_pairs overwrites;
} fp_flow_draft;

typedef struct {
    int task_count, store_count;
    const fp_store *stores;
    const int64_t *workspace_bytes;
    int64_t start_bytes;                             /* alive before the first task */
    fp_rows uses, makes, overwrites, earlier, later; /* by task; the last two list tasks */
    fp_rows users;                                   /* by store */
} fp_flow;

/* A store that is there from the start must be held or used. */
fp_flow fp_flow_new(fp_arena *arena, const fp_flow_draft *draft);

/* Can its sizes be added up in any way without overflow? All that follows needs this. */
bool fp_flow_is_summable(const fp_flow *flow);

/* Tasks being run, one at a time. */
typedef struct {
    const fp_flow *flow;
    int *pending; /* by store: users yet to run */
    int64_t live_bytes;
} fp_walk;

/* What running a task would do to the bytes alive. */
typedef struct {
    int64_t during_bytes, after_bytes; /* changes from now */
    int overwritten;                   /* a store, or FP_NONE */
} fp_effect;

fp_walk fp_walk_begin(fp_arena *arena, const fp_flow *flow);
fp_effect fp_walk_effect(const fp_walk *walk, int task);
/* Runs a task, and returns the bytes alive while it does. */
int64_t fp_walk_run(fp_walk *walk, int task);
/* Takes back the last task run. */
void fp_walk_undo(fp_walk *walk, int task);

/* The most bytes alive under an order. Fills `profile`, by step, unless it is NULL. */
int64_t fp_flow_peak(fp_arena *arena, const fp_flow *flow, const int *order, int64_t *profile);

/* 0, 1, 2 and so on: the given order. */
int *fp_identity(fp_arena *arena, int count);
/* The step of each task. */
int *fp_steps_of(fp_arena *arena, const int *order, int count);

#endif
