/* Reads hints and targets, and writes targets. A key that is not known is an error, because a
 * mistyped one would otherwise leave memory out of the plan. */
#include "io/user_json.h"

#include <math.h>
#include <string.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "io/file/json_file.h"
#include "planner/run/formula.h"

enum { FORMAT_VERSION = 1, MOST_BYTES = 16 << 20 };

/* `keys` ends with NULL. Any object may have a "comment". */
static fp_status check_keys(fp_arena *arena, fp_json object, const char *const *keys, fp_error *err)
{
    if (!fp_json_is_object(object))
        return fp_fail(err, FP_INVALID, "expected an object with keys such as \"%s\"", keys[0]);
    FP_EACH_JSON (member, object) {
        const char *key = fp_json_text(arena, member.key);
        fp_suggestion suggestion = {key};
        bool is_known = strcmp(key, "comment") == 0;
        for (const char *const *known = keys; *known; known++) {
            is_known |= strcmp(key, *known) == 0;
            fp_suggest(&suggestion, *known);
        }
        if (!is_known && suggestion.best)
            return fp_fail(err, FP_INVALID, "unknown key \"%.100s\"; did you mean \"%s\"?", key,
                           suggestion.best);
        if (!is_known)
            return fp_fail(err, FP_INVALID, "unknown key \"%.100s\"; notes go under \"comment\"",
                           key);
    }
    return FP_OK;
}

static fp_status load(fp_arena *arena, const char *path, const char *kind, const char *const *keys,
                      fp_json *root, fp_error *err)
{
    FP_TRY(fp_json_file_read(arena, path, kind, MOST_BYTES, root, err));
    if (fp_json_check_version(*root, FORMAT_VERSION, err) || check_keys(arena, *root, keys, err))
        return fp_wrap(err, "%s", path);
    return FP_OK;
}

/* A whole number, as 4096 or 4e9, or a size in words, as "4 GiB". */
static bool read_number(fp_arena *arena, fp_json json, int64_t *number)
{
    if (fp_json_is_string(json))
        return fp_size_parse(fp_json_text(arena, json), number);
    return fp_json_whole(json, number) && *number >= 0;
}

static bool is_given(fp_json json)
{
    return json.at && !fp_json_is_null(json);
}

/* Leaves `formula` NULL if `json` is absent. */
static fp_status read_formula(fp_arena *arena, fp_json json, const char **formula, fp_error *err)
{
    int64_t number;
    if (!json.at)
        return FP_OK;
    if (read_number(arena, json, &number))
        *formula = fp_format(arena, "%lld", (long long)number);
    else if (fp_json_is_string(json))
        *formula = fp_json_text(arena, json);
    else
        return fp_fail(err, FP_INVALID, "a size must be a whole number, or a formula in quotes");
    return fp_formula_check(*formula, err);
}

static fp_status read_output(fp_arena *arena, fp_json json, fp_hint *hint, fp_error *err)
{
    FP_TRY(check_keys(arena, json, (const char *const[]){"shape", "dtype", NULL}, err));
    fp_json shape = fp_json_get(json, "shape"), dtype = fp_json_get(json, "dtype");
    fp_hint_output output = {fp_json_is_string(dtype) ? fp_dtype_named(fp_json_text(arena, dtype))
                                                      : 0};
    if (dtype.at && !output.dtype)
        return fp_fail(err, FP_INVALID,
                       "\"dtype\" must be a name such as float32, bfloat16 or int64");
    if (!fp_json_is_array(shape) || fp_json_count(shape) > FP_MAX_RANK)
        return fp_fail(err, FP_INVALID, "an output needs a \"shape\" of at most %d sizes",
                       FP_MAX_RANK);
    FP_EACH_JSON (dim, shape) {
        const char *formula = NULL;
        FP_TRY(read_formula(arena, dim.value, &formula, err));
        FP_PUSH(arena, output.shape, formula);
    }
    FP_PUSH(arena, hint->outputs, output);
    return FP_OK;
}

static fp_status read_hint(fp_arena *arena, fp_json json, fp_hint *hint, fp_error *err)
{
    static const char *const keys[] = {"outputs", "workspace_bytes", "retained_bytes", NULL};
    FP_TRY(check_keys(arena, json, keys, err));
    fp_json outputs = fp_json_get(json, "outputs");
    if (outputs.at && !fp_json_is_array(outputs))
        return fp_fail(err, FP_INVALID, "\"outputs\" must be a list");
    FP_EACH_JSON (output, outputs)
        FP_TRY(read_output(arena, output.value, hint, err));
    FP_TRY(read_formula(arena, fp_json_get(json, "workspace_bytes"), &hint->workspace_bytes, err));
    return read_formula(arena, fp_json_get(json, "retained_bytes"), &hint->retained_bytes, err);
}

fp_status fp_read_hints(fp_arena *arena, const char *path, fp_hints *hints, fp_error *err)
{
    static const char *const keys[] = {"operators", "format_version", NULL};
    fp_json root;
    FP_TRY(load(arena, path, "hints", keys, &root, err));
    fp_json operators = fp_json_get(root, "operators");
    if (!fp_json_is_object(operators))
        return fp_fail(err, FP_INVALID, "%s: \"operators\" must map each type to its hint", path);
    *hints = (fp_hints){path};
    FP_EACH_JSON (member, operators) {
        fp_hint hint = {fp_json_text(arena, member.key)};
        if (read_hint(arena, member.value, &hint, err) != FP_OK)
            return fp_wrap(err, "%s: operator '%.200s'", path, hint.op);
        FP_PUSH(arena, hints->operators, hint);
    }
    return FP_OK;
}

static fp_status read_figure(fp_arena *arena, fp_json root, const char *key, int64_t *number,
                             fp_error *err)
{
    fp_json json = fp_json_get(root, key);
    if (is_given(json) && !read_number(arena, json, number))
        return fp_fail(err, FP_INVALID, "\"%s\" must be a whole number", key);
    return FP_OK;
}

/* As 86, or as 8.6, which is how NVIDIA writes it. */
static fp_status read_capability(fp_json root, int64_t *capability, fp_error *err)
{
    fp_json json = fp_json_get(root, "compute_capability");
    double number = fp_json_number(json);
    if (!is_given(json))
        return FP_OK;
    if (isnan(number) || number < 1 || number > 1000)
        return fp_fail(err, FP_INVALID,
                       "\"compute_capability\" must be a number such as 8.6 or 86, without quotes");
    *capability = llround(number < 20 ? 10 * number : number);
    return FP_OK;
}

fp_status fp_read_target(fp_arena *arena, const char *path, fp_target *target, fp_error *err)
{
    static const char *const keys[] = {"context_bytes",
                                       "memory_bytes",
                                       "compute_capability",
                                       "cudnn_version",
                                       "name",
                                       "basis",
                                       "format_version",
                                       "bus_bytes_per_second",
                                       NULL};
    fp_json root;
    FP_TRY(load(arena, path, "a target", keys, &root, err));
    *target = fp_target_default;
    if (read_figure(arena, root, "context_bytes", &target->context_bytes, err) ||
        read_figure(arena, root, "memory_bytes", &target->memory_bytes, err) ||
        read_figure(arena, root, "cudnn_version", &target->cudnn_version, err) ||
        read_figure(arena, root, "bus_bytes_per_second", &target->bus_bytes_per_second, err) ||
        read_capability(root, &target->compute_capability, err))
        return fp_wrap(err, "%s", path);
    if (target->bus_bytes_per_second <= 0)
        return fp_fail(err, FP_INVALID, "%s: \"bus_bytes_per_second\" must be above 0", path);
    const char *name = fp_json_text(arena, fp_json_get(root, "name"));
    fp_text_printable(target->name, sizeof target->name, name ? name : path);
    if (is_given(fp_json_get(root, "context_bytes")))
        target->basis = FP_BASIS_DECLARED;
    for (fp_basis b = FP_BASIS_QUERIED; b <= FP_BASIS_ESTIMATED; b++)
        if (fp_json_is(fp_json_get(root, "basis"), fp_basis_name(b)))
            target->basis = b;
    return FP_OK;
}

fp_status fp_write_target(FILE *out, const void *target, fp_error *err)
{
    (void)err;
    const fp_target *t = target;
    fp_json_writer w = {out, FP_JSON_INDENTED};
    fp_json_begin_object(&w, NULL);
    fp_json_put_int(&w, "format_version", FORMAT_VERSION);
    fp_json_put_text(&w, "name", t->name);
    fp_json_put_int(&w, "compute_capability", t->compute_capability);
    fp_json_put_int(&w, "cudnn_version", t->cudnn_version);
    fp_json_put_int(&w, "memory_bytes", t->memory_bytes);
    fp_json_put_int(&w, "context_bytes", t->context_bytes);
    fp_json_put_text(&w, "basis", fp_basis_name(t->basis));
    fp_json_end_object(&w);
    return FP_OK;
}
