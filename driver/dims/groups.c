/* Which dimensions go together, and how far they may go: a decoder's token counts, the sides of an
 * image, and the length of a position table. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "driver/study.h"

enum { MOST_GRAIN = 32 };
enum { MOST_GROUPS = 8 }; /* searching one takes many plans of the whole model */

static const char *table_text(fp_arena *arena, const fp_position_table *table)
{
    return fp_format(arena, "the position table '%.200s' has %" PRId64 " rows", table->name,
                     table->rows);
}

const char *fp_study_outgrown(const fp_study *study)
{
    const fp_position_table *table = fp_outgrown_table(&study->position_tables, &study->bindings);
    return table ? table_text(study->job->work, table) : NULL;
}

/* Images. */

static bool is_length_of_tokens(const fp_study *study, const fp_symbol *symbol)
{
    FP_EACH (input, study->original->graph->inputs) {
        const fp_type *type = &(*input)->type;
        for (int axis = 0; type->rank < 4 && axis < type->rank; axis++)
            if (fp_dim_first_symbol(type->dims[axis]) == symbol && !fp_dtype_is_float(type->dtype))
                return true;
    }
    return false;
}

/* An image's sides are the last two dynamic axes in a row. A mask's would count tokens. */
static bool find_sides(const fp_study *study, const fp_type *type, const fp_symbol *sides[2])
{
    int axis = type->rank - 1;
    if (type->rank < 4)
        return false;
    axis -= fp_dim_is_static(type->dims[axis]); /* its channels are last */
    for (int i = 0; i < 2; i++) {
        sides[i] = fp_dim_first_symbol(type->dims[axis - 1 + i]);
        if (!sides[i] || sides[i]->why)
            return false;
    }
    return sides[0] != sides[1] && !is_length_of_tokens(study, sides[0]);
}

const fp_plan_dim *fp_study_other_side(const fp_study *study, const char *name)
{
    FP_EACH (input, study->original->graph->inputs) {
        const fp_symbol *sides[2];
        for (int i = 0; i < 2 && find_sides(study, &(*input)->type, sides); i++)
            if (strcmp(sides[i]->name, name) == 0)
                return fp_study_dim(study, sides[1 - i]->name);
    }
    return NULL;
}

/* Networks that halve an image want its sides to stay multiples of a power of two. */
static int64_t grain_of(int64_t height, int64_t width)
{
    int64_t side = fp_min(height, width), grain = 1;
    int64_t most = fp_min(fp_min(side / 2, fp_max(side / 16, 8)), MOST_GRAIN);
    while (2 * grain <= most && (height | width) % (2 * grain) == 0)
        grain *= 2;
    return grain;
}

/* Groups. */

/* Can the group take this value? If a position table is what forbids it, `table` is set. */
static bool is_possible(const fp_study *study, const fp_dim_group *group, int64_t value,
                        const fp_position_table **table)
{
    fp_arena *scratch = fp_arena_child(study->job->work);
    fp_bindings changes = fp_resize_changes(scratch, &study->bindings, (fp_resize){group, value});
    bool is_in_range = true;
    FP_EACH (binding, changes)
        is_in_range &= fp_plan_dim_allows(fp_study_dim(study, binding->name), binding->value);
    *table = is_in_range ? fp_outgrown_table(&study->position_tables,
                                             fp_bindings_with(scratch, &study->bindings, &changes))
                         : NULL;
    fp_arena_free(scratch);
    return is_in_range && !*table;
}

/* Lowers the top of the group's range to what its followers and the position tables allow. */
static void find_limit(const fp_study *study, fp_dim_group *group)
{
    fp_plan_dim *range = &group->range;
    const fp_position_table *table, *limiting = NULL;
    int64_t top = range->high == FP_NO_SIZE ? FP_DIM_LIMIT / 4 : range->high;
    int64_t good = fp_max(range->value, range->low), bad = top + 1;
    if (!is_possible(study, group, good, &table))
        good = fp_max(range->low, 1);
    if (!is_possible(study, group, good, &table) || is_possible(study, group, top, &table))
        return;
    while (bad - good > 1) {
        int64_t middle = good + (bad - good) / 2;
        bool is_good = is_possible(study, group, middle, &table);
        *(is_good ? &good : &bad) = middle;
        limiting = is_good ? limiting : table;
    }
    range->high = good;
    group->limit = limiting ? table_text(study->job->work, limiting) : NULL;
}

/* A total length cannot fall below the part of it that stays as it is. */
static void make_room_for_tokens(const fp_study *study, fp_dim_group *group)
{
    const fp_token_rule *rule = group->tokens;
    if (!rule || group->names.count > 1 || strcmp(group->range.name, rule->counts.total->name) != 0)
        return;
    const fp_symbol *yielding = rule->yielding[rule->yielding[0] == rule->counts.total];
    const fp_plan_dim *part = fp_study_dim(study, yielding->name);
    int64_t least = fp_max(part->low, yielding != rule->counts.past);
    group->range.low = fp_max(group->range.low, group->range.value - part->value + least);
}

static void include(fp_arena *arena, fp_dim_group *group, const fp_plan_dim *dim)
{
    fp_plan_dim *range = &group->range;
    FP_PUSH(arena, group->names, dim->name);
    if (group->names.count == 1)
        return;
    range->name = fp_format(arena, "%s,%s", range->name, dim->name);
    range->label = fp_format(arena, "%s,%s", range->label, dim->label);
    range->is_assumed &= dim->is_assumed;
    if (group->keeps_proportions)
        return;
    range->low = fp_max(range->low, dim->low);
    if (range->high == FP_NO_SIZE || (dim->high != FP_NO_SIZE && dim->high < range->high))
        range->high = dim->high;
}

fp_dim_group fp_study_group(const fp_study *study, const fp_plan_dim *members, size_t count,
                            bool keeps_proportions)
{
    fp_dim_group group = {.range = members[0], keeps_proportions, .tokens = study->tokens};
    for (size_t i = 0; i < count; i++)
        include(study->job->work, &group, &members[i]);
    if (keeps_proportions)
        group.grain = grain_of(members[0].value, members[count - 1].value);
    make_room_for_tokens(study, &group);
    find_limit(study, &group);
    return group;
}

static bool is_in_a_group(const fp_dim_groups *groups, const char *name)
{
    FP_EACH (group, *groups)
        FP_EACH (member, group->names)
            if (strcmp(*member, name) == 0)
                return true;
    return false;
}

typedef FP_LIST(fp_plan_dim) dim_list;

/* An exporter often gives each input a batch of its own. Those that are the same axis and size are
 * kept equal, since the model may need that. */
static void add_with_twins(const fp_study *study, const fp_plan_dim *dim, dim_list *members)
{
    const char *axis = dim->label == dim->name ? NULL : strrchr(dim->label, ':');
    FP_PUSH(study->job->work, *members, *dim);
    FP_EACH (other, study->job->plan->dims)
        if (axis && other != dim && other->label != other->name && other->value == dim->value &&
            fp_text_ends_with(other->label, axis))
            FP_PUSH(study->job->work, *members, *other);
}

fp_dim_groups fp_study_dim_groups(const fp_study *study)
{
    fp_dim_groups groups = {0};
    FP_EACH (dim, study->job->plan->dims) {
        bool follows = study->tokens && strcmp(study->tokens->yielding[0]->name, dim->name) == 0;
        if (groups.count == MOST_GROUPS || follows || dim->value <= fp_max(dim->low, 1) ||
            is_in_a_group(&groups, dim->name))
            continue;
        const fp_plan_dim *side = fp_study_other_side(study, dim->name);
        dim_list members = {0};
        add_with_twins(study, dim, &members);
        if (side)
            add_with_twins(study, side, &members);
        FP_PUSH(study->job->work, groups,
                fp_study_group(study, members.items, members.count, side != NULL));
    }
    return groups;
}

fp_texts fp_study_dim_texts(const fp_study *study, const fp_dim_group *group, int64_t value)
{
    fp_arena *arena = study->job->work;
    fp_bindings changes = fp_resize_changes(arena, &study->bindings, (fp_resize){group, value});
    fp_texts texts = {0};
    FP_EACH (binding, changes)
        FP_PUSH(arena, texts,
                fp_plan_dim_text(arena, fp_study_dim(study, binding->name), binding->value));
    return texts;
}

void fp_study_resize(fp_study *study, fp_resize change)
{
    fp_bindings changes = fp_resize_changes(study->job->work, &study->bindings, change);
    FP_EACH (binding, changes) {
        fp_plan_dim *dim = fp_study_dim(study, binding->name);
        fp_bindings_set(study->job->work, &study->bindings, dim->name, binding->value);
        dim->value = binding->value;
        dim->is_assumed = false;
    }
}
