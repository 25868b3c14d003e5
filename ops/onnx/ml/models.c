/* Linear models, support vector machines and tree ensembles, and the maps of their scores. */
#include "ops/onnx/ml/ml.h"
#include "ops/strings.h"

static int64_t class_count(const fp_rule *c)
{
    return fp_ml_count(c, "classlabels_strings") + fp_ml_count(c, "classlabels_ints") +
           fp_ml_count(c, "classlabels_int64s");
}

static fp_dtype labels_then_scores(const fp_rule *c, int output)
{
    return output ? FP_F32 : fp_ml_count(c, "classlabels_strings") ? FP_STRING : FP_I64;
}

static fp_status set_classes(fp_rule *c, int64_t score_count)
{
    fp_dim samples = fp_ml_samples(c);
    FP_TRY(fp_set_out(c, 0, fp_out_dtype(c, 0), 1, &samples));
    return fp_ml_set_rows(c, 1, score_count);
}

static fp_status trees_shape(fp_rule *c)
{
    return set_classes(c, class_count(c));
}

/* One line between two classes gives a score for each. */
static fp_status linear_shape(fp_rule *c)
{
    int64_t lines = fp_ml_count(c, "intercepts");
    return set_classes(c, lines == 1 && class_count(c) == 2 ? 2 : lines);
}

/* Without probabilities, support vectors give a score for each pair of classes. */
static fp_status machine_shape(fp_rule *c)
{
    int64_t classes = class_count(c);
    bool votes = fp_ml_count(c, "support_vectors") && !fp_ml_count(c, "prob_a");
    return set_classes(c, !votes ? classes : classes > 2 ? classes * (classes - 1) / 2 : 2);
}

static fp_status line_regressor_shape(fp_rule *c)
{
    return fp_ml_set_rows(c, 0, fp_attr_int(c->node, "targets", 1));
}

static fp_status machine_regressor_shape(fp_rule *c)
{
    return fp_ml_set_rows(c, 0, 1);
}

static fp_status tree_regressor_shape(fp_rule *c)
{
    return fp_ml_set_rows(c, 0, fp_attr_int(c->node, "n_targets", 0));
}

/* A std::map for each sample, with a node from malloc for each class. */
static fp_status zip_shape(fp_rule *c)
{
    enum { MAP_BYTES = 48, NODE_BYTES = 48 };
    const fp_attr *texts = fp_attr_find(c->node, "classlabels_strings");
    int64_t key_bytes = texts && texts->count ? fp_string_bytes(fp_attr_text_length(texts)) : 16;
    int64_t map_bytes = fp_add_sat(MAP_BYTES, fp_mul_sat(class_count(c), NODE_BYTES + key_bytes));
    fp_dim bytes = fp_dim_mul(c->dims, fp_ml_samples(c), fp_dim_of(map_bytes));
    return fp_set_out_type(c, 0, fp_type_opaque(c->arena, bytes));
}

#define CLASSIFIER(name, rule)                                              \
    {                                                                       \
        name, 1, .in = {1, 1}, .shape = (rule), .dtype = labels_then_scores \
    }
#define REGRESSOR(name, rule)                                                                    \
    {                                                                                            \
        name, 1, .in = {1, 1}, .shape = (rule), .dtype = fp_dtype_stated, .result_dtype = FP_F32 \
    }

static const fp_op rows[] = {
    CLASSIFIER("LinearClassifier", linear_shape),
    CLASSIFIER("SVMClassifier", machine_shape),
    CLASSIFIER("TreeEnsembleClassifier", trees_shape),
    REGRESSOR("LinearRegressor", line_regressor_shape),
    REGRESSOR("SVMRegressor", machine_regressor_shape),
    REGRESSOR("TreeEnsembleRegressor", tree_regressor_shape),
    {"TreeEnsemble", 5, .in = {1, 1}, .shape = tree_regressor_shape},
    {"ZipMap", 1, .in = {1, 1}, .shape = zip_shape},
};

FP_FAMILY(fp_ml_models, FP_ML_DOMAIN, rows);
