/* Operators that are planned and never computed: they write in place, draw random numbers, check
 * something, run a subgraph, or work on the host's numbers. */
#include "ops/aten/rule.h"

#define IN_PLACE(name) ATEN(name, .flags = FP_MUTATES)
#define RANDOM_IN_PLACE(name) ATEN(name, .flags = FP_MUTATES | FP_RANDOM)
#define RANDOM(name) ATEN(name, .flags = FP_RANDOM)
#define EFFECT(name) ATEN(name, .flags = FP_EFFECT)
#define PURE(name) ATEN(name)

/* clang-format off */
static const fp_op aten_rows[] = {
    IN_PLACE("add_"), IN_PLACE("sub_"), IN_PLACE("mul_"), IN_PLACE("div_"),
    IN_PLACE("floor_divide_"), IN_PLACE("remainder_"), IN_PLACE("fmod_"), IN_PLACE("pow_"),
    IN_PLACE("neg_"), IN_PLACE("abs_"), IN_PLACE("sqrt_"), IN_PLACE("rsqrt_"),
    IN_PLACE("reciprocal_"), IN_PLACE("square_"), IN_PLACE("exp_"), IN_PLACE("log_"),
    IN_PLACE("log1p_"), IN_PLACE("sin_"), IN_PLACE("cos_"), IN_PLACE("tanh_"), IN_PLACE("erf_"),
    IN_PLACE("floor_"), IN_PLACE("ceil_"), IN_PLACE("round_"), IN_PLACE("trunc_"),
    IN_PLACE("sign_"), IN_PLACE("clamp_"), IN_PLACE("clip_"), IN_PLACE("clamp_min_"),
    IN_PLACE("clamp_max_"), IN_PLACE("nan_to_num_"), IN_PLACE("lerp_"), IN_PLACE("addcmul_"),
    IN_PLACE("addcdiv_"), IN_PLACE("addmm_"), IN_PLACE("baddbmm_"), IN_PLACE("relu_"),
    IN_PLACE("relu6_"), IN_PLACE("leaky_relu_"), IN_PLACE("elu_"), IN_PLACE("selu_"),
    IN_PLACE("celu_"), IN_PLACE("gelu_"), IN_PLACE("silu_"), IN_PLACE("mish_"),
    IN_PLACE("sigmoid_"), IN_PLACE("hardtanh_"), IN_PLACE("hardsigmoid_"), IN_PLACE("hardswish_"),
    IN_PLACE("threshold_"), IN_PLACE("eq_"), IN_PLACE("ne_"), IN_PLACE("lt_"), IN_PLACE("le_"),
    IN_PLACE("gt_"), IN_PLACE("ge_"), IN_PLACE("logical_not_"), IN_PLACE("logical_and_"),
    IN_PLACE("logical_or_"), IN_PLACE("bitwise_not_"), IN_PLACE("bitwise_and_"),
    IN_PLACE("bitwise_or_"), IN_PLACE("bitwise_xor_"), IN_PLACE("__iand__"), IN_PLACE("__ior__"),
    IN_PLACE("__ixor__"), IN_PLACE("copy_"), IN_PLACE("fill_"), IN_PLACE("zero_"),
    IN_PLACE("fill_diagonal_"), IN_PLACE("masked_fill_"), IN_PLACE("masked_scatter_"),
    IN_PLACE("tril_"), IN_PLACE("triu_"), IN_PLACE("cumsum_"), IN_PLACE("index_put_"),
    IN_PLACE("index_add_"), IN_PLACE("index_copy_"), IN_PLACE("index_fill_"), IN_PLACE("scatter_"),
    IN_PLACE("scatter_add_"), IN_PLACE("scatter_reduce_"), IN_PLACE("embedding_renorm_"),
    IN_PLACE("squeeze_"), IN_PLACE("unsqueeze_"), IN_PLACE("transpose_"), IN_PLACE("t_"),
    IN_PLACE("dropout_"), IN_PLACE("feature_dropout_"), IN_PLACE("alpha_dropout_"),
    IN_PLACE("subtract_"), IN_PLACE("multiply_"), IN_PLACE("divide_"), IN_PLACE("true_divide_"),
    IN_PLACE("exp2_"), IN_PLACE("expm1_"), IN_PLACE("log2_"), IN_PLACE("log10_"), IN_PLACE("tan_"),
    IN_PLACE("asin_"), IN_PLACE("acos_"), IN_PLACE("atan_"), IN_PLACE("atan2_"), IN_PLACE("sinh_"),
    IN_PLACE("cosh_"), IN_PLACE("erfinv_"), IN_PLACE("frac_"), IN_PLACE("logit_"),
    IN_PLACE("copysign_"), IN_PLACE("logical_xor_"), IN_PLACE("bitwise_left_shift_"),
    IN_PLACE("bitwise_right_shift_"), IN_PLACE("__ilshift__"), IN_PLACE("__irshift__"),
    IN_PLACE("addmv_"), IN_PLACE("addbmm_"), IN_PLACE("addr_"), IN_PLACE("cumprod_"),
    IN_PLACE("put_"), IN_PLACE("index_reduce_"), IN_PLACE("renorm_"),

    RANDOM_IN_PLACE("normal_"), RANDOM_IN_PLACE("uniform_"), RANDOM_IN_PLACE("bernoulli_"),
    RANDOM_IN_PLACE("exponential_"), RANDOM_IN_PLACE("random_"),

    RANDOM("rand"), RANDOM("rand_like"), RANDOM("randn"), RANDOM("randn_like"), RANDOM("randint"),
    RANDOM("randint_like"), RANDOM("randperm"), RANDOM("normal"), RANDOM("uniform"),
    RANDOM("bernoulli"), RANDOM("exponential"), RANDOM("multinomial"), RANDOM("poisson"),
    RANDOM("native_dropout"),

    EFFECT("_assert_tensor_metadata"), EFFECT("_assert_scalar"), EFFECT("_assert_async"),
    EFFECT("sym_constrain_range"), EFFECT("sym_constrain_range_for_size"), EFFECT("_print"),

    PURE("sym_size"), PURE("sym_numel"), PURE("sym_stride"), PURE("sym_storage_offset"),
    PURE("sym_is_contiguous"), PURE("item"), PURE("_local_scalar_dense"),
};

/* Those that run their graphs and do nothing else. */
static const fp_op higher_order_rows[] = {
    PURE("wrap_with_set_grad_enabled"), PURE("wrap_with_autocast"), PURE("cond"),
    PURE("while_loop"), PURE("map_impl"), PURE("scan"), PURE("associative_scan"),
};

static const fp_op operator_rows[] = {
    PURE("add"), PURE("sub"), PURE("mul"), PURE("truediv"), PURE("floordiv"), PURE("mod"),
    PURE("pow"), PURE("neg"), PURE("pos"), PURE("eq"), PURE("ne"), PURE("lt"), PURE("le"),
    PURE("gt"), PURE("ge"), PURE("and_"), PURE("or_"), PURE("lshift"), PURE("rshift"),
};

static const fp_op torch_rows[] = {
    PURE("sym_int"), PURE("sym_float"), PURE("sym_ite"), PURE("sym_max"), PURE("sym_min"),
    PURE("sym_not"), PURE("sym_sum"), PURE("_sym_sqrt"),
};

static const fp_op math_rows[] = {
    PURE("ceil"), PURE("floor"), PURE("trunc"),
};
/* clang-format on */

static const fp_op prims_rows[] = {
    ATEN("convert_element_type", .lower = fp_aten_lower_same),
};

FP_FAMILY(fp_aten_effects, "aten", aten_rows);
FP_FAMILY(fp_aten_higher_order, "higher_order", higher_order_rows);
FP_FAMILY(fp_aten_python_operators, "_operator", operator_rows);
FP_FAMILY(fp_aten_torch_functions, "torch", torch_rows);
FP_FAMILY(fp_aten_math_functions, "math", math_rows);
FP_FAMILY(fp_aten_prims, "prims", prims_rows);
