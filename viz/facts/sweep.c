#include "viz/facts/sweep.h"

#include <string.h>

#include "viz/facts/words.h"

enum { NAME_LIMIT = 32 };

static bool is_same_size(const fp_plan_point *a, const fp_plan_point *b, size_t dim)
{
    return a->dims.items[dim].value == b->dims.items[dim].value;
}

/* A stored plan may hold any list of points. One that is no grid is shown as none. */
fp_sweep_grid fp_sweep_grid_of(const fp_plan *plan)
{
    const fp_plan_point *points = plan->sweep.items;
    size_t count = plan->sweep.count, columns = 1;
    FP_EACH (point, plan->sweep)
        if (!point->dims.count || point->dims.count != points->dims.count)
            return (fp_sweep_grid){0};
    bool has_two_dims = count && points->dims.count > 1;
    while (has_two_dims && columns < count && is_same_size(points, &points[columns], 0))
        columns++;
    return (fp_sweep_grid){points, count / columns, columns, has_two_dims};
}

const char *fp_sweep_words(const fp_view *view)
{
    int64_t budget = fp_run_budget(view->plan);
    const char *text = "what the run takes in one piece, overhead included";
    if (budget == FP_NO_SIZE)
        return text;
    return fp_format(view->arena, "%s; the %s has %s", text,
                     fp_side_name(view->plan->run.is_on_host), fp_size_text(budget).text);
}

static fp_tone tone_of(const fp_plan_point *point)
{
    return point->fits == FP_DOES_NOT_FIT ? FP_BAD : point->cannot_run ? FP_DOUBT : FP_PLAIN;
}

static const char *verdict_words(const fp_view *view, const fp_plan_point *point)
{
    if (point->cannot_run)
        return fp_format(view->arena, "cannot run: %s",
                         fp_sentence(view->arena, point->cannot_run));
    if (point->fits != FP_DOES_NOT_FIT)
        return point->fits == FP_FITS                    ? "fits"
               : fp_run_budget(view->plan) == FP_NO_SIZE ? ""
                                                         : "cannot tell";
    if (point->partitions < 2)
        return "does not fit";
    return fp_format(view->arena, "fits only in %s",
                     fp_plural(view->arena, point->partitions, "partition"));
}

static const char *largest_words(const fp_view *view, const fp_plan_point *point)
{
    return point->largest == FP_NO_SIZE ? "none" : fp_count_words(view->arena, point->largest);
}

/* With --fit, the figure is always just under the budget, and the answers are what matters. */
static fp_cell point_cell(const fp_view *view, const fp_plan_point *point)
{
    const char *text = view->plan->compile.fit ? largest_words(view, point)
                                               : fp_size_words(view->arena, fp_point_bytes(point));
    const char *mark = point->cannot_run                                            ? "?"
                       : point->fits == FP_DOES_NOT_FIT && !view->plan->compile.fit ? "!"
                                                                                    : " ";
    return (fp_cell){fp_format(view->arena, "%s %s", text, mark), tone_of(point)};
}

static void add_list(const fp_view *view, const fp_sweep_grid *grid, fp_table *table)
{
    fp_arena *arena = view->arena;
    bool has_fit = view->plan->compile.fit != NULL;
    table->columns = "rrp";
    FP_ROW(arena, table, {fp_short_name(arena, grid->points->dims.items[0].name, NAME_LIMIT)},
           {has_fit ? fp_fit_dim_words(view, NAME_LIMIT) : "takes"}, {""});
    for (size_t row = 0; row < grid->rows; row++) {
        const fp_plan_point *point = fp_grid_point(grid, row, 0);
        FP_ROW(arena, table, {fp_count_words(arena, point->dims.items[0].value)},
               {has_fit ? largest_words(view, point) : fp_size_words(arena, fp_point_bytes(point)),
                tone_of(point)},
               {has_fit && !point->cannot_run ? "" : verdict_words(view, point), tone_of(point)});
    }
}

static void add_grid(const fp_view *view, const fp_sweep_grid *grid, fp_table *table)
{
    fp_arena *arena = view->arena;
    const fp_binding *names = grid->points->dims.items;
    bool is_over = false, is_refused = false;
    table->columns = memset(FP_NEW(arena, char, grid->columns + 2), FP_RIGHT, grid->columns + 1);
    FP_PUSH(arena, table->cells,
            (fp_cell){fp_format(arena, "%s \\ %s", fp_short_name(arena, names[0].name, NAME_LIMIT),
                                fp_short_name(arena, names[1].name, NAME_LIMIT))});
    for (size_t column = 0; column < grid->columns; column++)
        FP_PUSH(
            arena, table->cells,
            (fp_cell){fp_format(arena, "%s  ",
                                fp_count_words(arena, grid->points[column].dims.items[1].value))});
    for (size_t row = 0; row < grid->rows; row++) {
        FP_PUSH(arena, table->cells,
                (fp_cell){fp_count_words(arena, fp_grid_point(grid, row, 0)->dims.items[0].value)});
        for (size_t column = 0; column < grid->columns; column++) {
            const fp_plan_point *point = fp_grid_point(grid, row, column);
            FP_PUSH(arena, table->cells, point_cell(view, point));
            is_refused |= point->cannot_run != NULL;
            is_over |=
                point->fits == FP_DOES_NOT_FIT && !point->cannot_run && !view->plan->compile.fit;
        }
    }
    if (is_over || is_refused)
        table->footer = fp_joined(arena, is_over ? "! is over the budget" : "", "; ",
                                  is_refused ? "? is a size that the model refuses" : "");
}

fp_table fp_sweep_table(const fp_view *view)
{
    fp_sweep_grid grid = fp_sweep_grid_of(view->plan);
    if (!grid.rows)
        return (fp_table){0};
    fp_table table = {"Sweep", fp_sweep_words(view), .has_heading = true};
    if (view->plan->compile.fit)
        table.caption = fp_format(view->arena, "the largest %s that runs in one piece",
                                  fp_fit_dim_words(view, NAME_LIMIT));
    (grid.has_two_dims ? add_grid : add_list)(view, &grid, &table);
    return table;
}
