/* Operators that are planned and never computed: they write in place, draw random numbers, check
 * something, run a subgraph, or work on the host's numbers. */
#include "ops/aten/rule.h"

#define IN_PLACE(name) ATEN(name, .flags = FP_MUTATES)
#define RANDOM(name) ATEN_ANY(name, .flags = FP_RANDOM)
#define CHECK(name) ATEN_ANY(name, FP_EFFECT, FP_KIND_ASSERT)
#define MEASURE(name) ATEN(name, .kind = FP_KIND_MEASURE)
#define RUNS(name, how) ATEN_ANY(name, .kind = FP_KIND_##how)
#define PURE(name) ATEN_ANY(name)

/* clang-format off */
static const fp_op aten_rows[] = {
    /* Any other operator that works in place takes the row of its twin without the underscore. */
    IN_PLACE("fill_diagonal_"), IN_PLACE("embedding_renorm_"), IN_PLACE("addbmm_"),
    IN_PLACE("addr_"), IN_PLACE("put_"), IN_PLACE("index_reduce_"), IN_PLACE("renorm_"),
    ATEN("random_", FP_MUTATES | FP_RANDOM),

    RANDOM("rand"), RANDOM("rand_like"), RANDOM("randn"), RANDOM("randn_like"), RANDOM("randint"),
    RANDOM("randint_like"), RANDOM("randperm"), RANDOM("normal"), RANDOM("uniform"),
    RANDOM("bernoulli"), RANDOM("exponential"), RANDOM("multinomial"), RANDOM("poisson"),
    RANDOM("native_dropout"),

    CHECK("_assert_tensor_metadata"), CHECK("_assert_scalar"), CHECK("_assert_async"),
    CHECK("sym_constrain_range"), CHECK("sym_constrain_range_for_size"), ATEN_ANY("_print", FP_EFFECT),

    MEASURE("sym_size"), MEASURE("sym_numel"), MEASURE("sym_stride"),
    MEASURE("sym_storage_offset"), MEASURE("sym_is_contiguous"),
    PURE("item"), PURE("_local_scalar_dense"),
};

/* Those that run their graphs and do nothing else. */
static const fp_op higher_order_rows[] = {
    RUNS("wrap_with_set_grad_enabled", BLOCK), RUNS("wrap_with_autocast", BLOCK),
    RUNS("cond", BRANCH), RUNS("while_loop", LOOP), RUNS("map_impl", LOOP), RUNS("scan", LOOP),
    PURE("associative_scan"),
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
    ATEN("convert_element_type", .kind = FP_KIND_CAST, .lower = fp_aten_lower_same),
};

/* A tensor subclass, such as a weight that torchao has quantized, owns the tensors inside it. */
static const fp_op export_rows[] = {
    ATEN("access_subclass_inner_tensor", FP_VIEW_OF_INPUT),
};

FP_FAMILY(fp_aten_export, "export", export_rows);
FP_FAMILY(fp_aten_uncomputed, "aten", aten_rows);
FP_FAMILY(fp_aten_higher_order, "higher_order", higher_order_rows);
FP_FAMILY(fp_aten_python_operators, "_operator", operator_rows);
FP_FAMILY(fp_aten_torch_functions, "torch", torch_rows);
FP_FAMILY(fp_aten_math_functions, "math", math_rows);
FP_FAMILY(fp_aten_prims, "prims", prims_rows);
