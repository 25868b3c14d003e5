/* NonMaxSuppression: for each image and class, the best boxes that do not overlap a better one. */
#include <math.h>

#include "ops/lower/indexing.h"
#include "ops/onnx/tensor/operands.h"
#include "recipe/evaluate.h"

/* The work is quadratic, and is done during inference. */
#define MOST_COMPARISONS (INT64_C(1) << 26)

typedef struct {
    fp_ex boxes, scores, order; /* leaves; `order` ranks the boxes of each class, best first */
    int64_t most;               /* for one class */
    double most_overlap, least_score;
    bool is_centered;
} problem;

/* Rows of image, class and box. */
typedef FP_LIST(int64_t) selection;

typedef struct {
    float low, high;
} interval;

static interval side(const problem *p, int64_t box, int axis)
{
    const float *numbers = (const float *)fp_expr_memory(p->boxes) + 4 * box;
    float a = numbers[axis], b = numbers[axis + 2];
    return p->is_centered ? (interval){a - b / 2, a + b / 2} : (interval){fminf(a, b), fmaxf(a, b)};
}

static bool overlap_too_much(const problem *p, int64_t box, int64_t other)
{
    float shared = 1, area = 1, other_area = 1;
    for (int axis = 0; axis < 2; axis++) {
        interval a = side(p, box, axis), b = side(p, other, axis);
        shared *= fmaxf(fminf(a.high, b.high) - fmaxf(a.low, b.low), 0);
        area *= a.high - a.low;
        other_area *= b.high - b.low;
    }
    return shared > 0 && shared / (area + other_area - shared) > p->most_overlap;
}

static void select_in_class(fp_arena *arena, const problem *p, int64_t image, int64_t class,
                            selection *chosen)
{
    int64_t count = p->scores->dims[2], row = (image * p->scores->dims[1] + class) * count;
    size_t first = chosen->count;
    for (int64_t i = 0, kept = 0; i < count && kept < p->most; i++) {
        int64_t box = fp_leaf_integer(p->order, row + i);
        bool is_out = fp_leaf_real(p->scores, row + box) <= p->least_score;
        for (size_t k = first; k < chosen->count && !is_out; k += 3)
            is_out = overlap_too_much(p, image * count + box, image * count + chosen->items[k + 2]);
        if (is_out)
            continue;
        FP_PUSH(arena, *chosen, image);
        FP_PUSH(arena, *chosen, class);
        FP_PUSH(arena, *chosen, box);
        kept++;
    }
}

static bool is_finite(fp_ex leaf)
{
    for (int64_t i = 0; i < fp_expr_count(leaf); i++)
        if (!isfinite(fp_leaf_real(leaf, i)))
            return false;
    return true;
}

/* False unless all operands are small constants that fit together. */
static bool read_problem(fp_rule *c, problem *p)
{
    *p = (problem){fp_in_leaf(c, 0), fp_in_leaf(c, 1), .least_score = -INFINITY,
                   .is_centered = fp_attr_int(c->node, "center_point_box", 0)};
    if (!p->boxes || !p->scores || (fp_has_in(c, 2) && !fp_in_int(c, 2, &p->most)) ||
        (fp_has_in(c, 3) && !fp_in_real(c, 3, &p->most_overlap)) ||
        (fp_has_in(c, 4) && !fp_in_real(c, 4, &p->least_score)))
        return false;
    const int64_t *boxes = p->boxes->dims, *scores = p->scores->dims;
    if (p->boxes->dtype != FP_F32 || boxes[0] != scores[0] || boxes[1] != scores[2] ||
        boxes[2] != 4 || !is_finite(p->boxes) || !is_finite(p->scores) ||
        !(p->most_overlap >= 0 && p->most_overlap <= 1) || isnan(p->least_score) ||
        fp_mul_sat(fp_expr_count(p->scores), fp_min(p->most, boxes[1])) > MOST_COMPARISONS)
        return false;
    p->order = fp_compute(c, fp_ex_sort(c->b, p->scores, 2, scores[2], true).places);
    return p->order;
}

/* The result, or NULL if it cannot be computed now. */
static fp_ex select_boxes(fp_rule *c)
{
    problem p;
    if (!read_problem(c, &p))
        return NULL;
    fp_arena *scratch = fp_arena_child(c->arena);
    selection chosen = {0};
    int64_t classes = p.scores->dims[1];
    for (int64_t i = 0; i * p.scores->dims[2] < fp_expr_count(p.scores); i++)
        select_in_class(scratch, &p, i / classes, i % classes, &chosen);
    fp_ex result = fp_ex_data(c->b, FP_I64, FP_SHAPE((int64_t)chosen.count / 3, 3), chosen.items);
    fp_arena_free(scratch);
    return result;
}

static fp_dim most_selected(fp_rule *c)
{
    const fp_dim *scores = fp_in(c, 1)->dims;
    int64_t most = fp_has_in(c, 2) ? FP_DIM_LIMIT : 0;
    (void)fp_in_int(c, 2, &most);
    fp_dim each = fp_dim_min(c->dims, scores[2], fp_dim_of(fp_min(fp_max(most, 0), FP_DIM_LIMIT)));
    return fp_dim_at_most(c->dims, "NonMaxSuppression's length depends on the data",
                          fp_dim_mul(c->dims, fp_dim_product(c->dims, scores, 2), each));
}

static fp_status suppress_shape(fp_rule *c)
{
    if (fp_in(c, 0)->rank == FP_NO_RANK || fp_in(c, 1)->rank == FP_NO_RANK) {
        fp_dim dims[] = {fp_dim_unknown(c->dims, "the number of boxes is not known"), fp_dim_of(3)};
        return fp_set_out(c, 0, FP_I64, 2, dims);
    }
    FP_TRY(fp_need_rank(c, 0, 3, 3));
    FP_TRY(fp_need_rank(c, 1, 3, 3));
    fp_ex result = select_boxes(c);
    fp_dim dims[] = {result ? fp_dim_of(result->dims[0]) : most_selected(c), fp_dim_of(3)};
    return fp_set_out(c, 0, FP_I64, 2, dims);
}

static fp_status suppress_lower(fp_rule *c)
{
    fp_ex result = select_boxes(c);
    return result ? fp_set_expr(c, 0, result) : FP_DECLINE(c, "it has too many boxes to compare");
}

static const fp_op rows[] = {
    {"NonMaxSuppression", 10, .in = {2, 5}, FP_ANY_RANK, .shape = suppress_shape,
     .dtype = fp_dtype_int64, .lower = suppress_lower},
};

FP_FAMILY(fp_tensor_suppress, "", rows);
