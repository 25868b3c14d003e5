/* Decomposes an einsum as ATen does. Every operand is seen with one axis for each label, those of
 * the result first. Then they are multiplied from the left, each pair as a stack of matrices. */
#include <ctype.h>
#include <string.h>

#include "planner/runtimes/inductor/decompose.h"

enum { MOST_OPERANDS = 8 };

/* The axes that an ellipsis stands for are labelled by digits, the last of them by '9'. */
typedef struct {
    char of[FP_PRIM_RANK + 1];
} labels;

/* Reads up to the next comma or arrow. NULL if that does not give `rank` different labels. */
static const char *read_labels(const char *text, int rank, labels *own)
{
    size_t length = strcspn(text, ",-");
    int named = 0, count = 0;
    for (size_t i = 0; i < length; i++)
        named += isalpha((unsigned char)text[i]) != 0;
    *own = (labels){0};
    for (size_t i = 0; i < length && named <= rank; i++) {
        if (isalpha((unsigned char)text[i]) && strchr(own->of, text[i]))
            return NULL;
        if (isalpha((unsigned char)text[i]))
            own->of[count++] = text[i];
        for (int left = text[i] == '.' && !strchr(own->of, '9') ? rank - named : 0; left > 0;
             left--)
            own->of[count++] = (char)('9' + 1 - left);
    }
    return count == rank ? text + length : NULL;
}

/* The axes that are in the same places of `groups` become one each. */
static fp_prim *as_stack(fp_prim_graph *g, fp_prim *x, const uint32_t groups[3])
{
    int order[FP_MAX_RANK], rank = 0;
    int64_t dims[] = {1, 1, 1};
    for (int group = 0; group < 3; group++) {
        for (int axis = 0; axis < x->eager.rank; axis++) {
            if (groups[group] >> axis & 1) {
                order[rank++] = axis;
                dims[group] = fp_mul_sat(dims[group], x->eager.dims[axis]);
            }
        }
    }
    return fp_prim_reshape(g, fp_prim_permute(g, x, rank, order), 3, dims);
}

static uint32_t long_axes(const fp_prim *x)
{
    uint32_t axes = 0;
    for (int axis = 0; axis < x->eager.rank; axis++)
        axes |= (uint32_t)(x->eager.dims[axis] > 1) << axis;
    return axes;
}

/* Sums over the axes that both have, and that are not `kept`. */
static fp_prim *contract(fp_prim_graph *g, fp_prim *a, fp_prim *b, uint32_t kept)
{
    uint32_t left = long_axes(a) & ~long_axes(b), right = long_axes(b) & ~long_axes(a);
    uint32_t both = long_axes(a) & long_axes(b), summed = both & ~kept;
    int rank = a->eager.rank, order[FP_MAX_RANK], count = 0;
    int64_t dims[FP_MAX_RANK], grouped[FP_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        dims[axis] = fp_max(a->eager.dims[axis], b->eager.dims[axis]);
        order[axis] = FP_NONE;
    }
    if (!summed)
        return fp_prim_map(g, 1, fp_prim_expand(g, a, rank, dims), b);
    if (left && right && right < (left & -left))
        return contract(g, b, a, kept);
    const uint32_t groups[] = {both & kept, left, right};
    fp_prim *first = as_stack(g, a, (uint32_t[]){groups[0], left, summed});
    fp_prim *y =
        fp_prim_multiply(g, first, as_stack(g, b, (uint32_t[]){groups[0], summed, right}), NULL);
    for (int group = 0; group < 3; group++) {
        for (int axis = 0; axis < rank; axis++) {
            if (groups[group] >> axis & 1) {
                grouped[count] = dims[axis];
                order[axis] = count++;
            }
        }
    }
    return fp_prim_permute(g, fp_prim_reshape(g, y, count, grouped), rank, order);
}

/* Appends the labels that are summed over. False if there are too many. */
static bool add_summed(labels *all, const labels *own, int count)
{
    for (char label = '0'; label <= (char)'z'; label++) {
        for (int i = 0; i < count; i++) {
            if (!strchr(own[i].of, label) || strchr(all->of, label))
                continue;
            if (strlen(all->of) == FP_PRIM_RANK)
                return false;
            all->of[strlen(all->of)] = label;
        }
    }
    return true;
}

static fp_prim *align(fp_prim_graph *g, fp_prim *x, const labels *own, const labels *all)
{
    int order[FP_MAX_RANK], rank = (int)strlen(all->of);
    for (int axis = 0; axis < rank; axis++) {
        const char *found = strchr(own->of, all->of[axis]);
        order[axis] = found ? (int)(found - own->of) : FP_NONE;
    }
    return fp_prim_permute(g, x, rank, order);
}

fp_prim *fp_decompose_einsum(fp_decomposer *d)
{
    const char *text = fp_attr_text(d->node, "equation", ""), *arrow = strstr(text, "->");
    int count = d->node->input_count;
    fp_prim *operands[MOST_OPERANDS];
    labels own[MOST_OPERANDS], all;
    if (!arrow || count < 1 || count > MOST_OPERANDS || !read_labels(arrow + 2, d->type.rank, &all))
        return NULL;
    for (int i = 0; i < count; i++) {
        operands[i] = fp_prim_of(d, d->node->inputs[i].value);
        text = operands[i] && text < arrow
                   ? read_labels(text + (i > 0), operands[i]->eager.rank, &own[i])
                   : NULL;
        if (!text)
            return NULL;
    }
    if (!add_summed(&all, own, count))
        return NULL;
    for (int i = 0; i < count; i++)
        operands[i] = align(d->g, fp_prim_cast(d->g, operands[i], d->type.dtype), &own[i], &all);
    uint32_t results = (1U << d->type.rank) - 1;
    fp_prim *y = operands[0];
    for (int i = 1; i < count; i++) {
        uint32_t kept = results;
        for (int later = i + 1; later < count; later++)
            kept |= long_axes(operands[later]);
        y = contract(d->g, y, operands[i], kept);
    }
    return long_axes(y) & ~results ? fp_prim_reduce(d->g, y, ~results) : y;
}
