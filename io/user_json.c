/* Reads hints and targets, and writes targets. A key that is not known is an error, because a
 * mistyped one would otherwise leave memory out of the plan. */
#include "io/user_json.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "io/file/text_file.h"
#include "io/json_tree.h"
#include "io/json_version.h"
#include "planner/run/formula.h"

enum { FORMAT_VERSION = 1, MOST_BYTES = 16 << 20 };

/* `keys` ends with NULL. Any object may have a "comment". */
static fp_status check_keys(json_t *object, const char *const *keys, fp_error *err)
{
    const char *key;
    json_t *value;
    if (!json_is_object(object))
        return fp_fail(err, FP_INVALID, "expected an object with keys such as \"%s\"", keys[0]);
    json_object_foreach(object, key, value)
    {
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

static fp_status load(fp_arena *arena, const char *path, const char *const *keys, json_t **root,
                      fp_error *err)
{
    const char *text;
    json_error_t problem;
    FP_TRY(fp_text_file_read(arena, path, MOST_BYTES, &text, err));
    *root = fp_json_tree(arena, text, strlen(text), JSON_REJECT_DUPLICATES, &problem);
    if (!*root)
        return fp_fail(err, FP_INVALID, "%s: line %d: not JSON in UTF-8: %s", path, problem.line,
                       problem.text);
    if (fp_json_check_version(*root, FORMAT_VERSION, err) || check_keys(*root, keys, err))
        return fp_wrap(err, "%s", path);
    return FP_OK;
}

/* A whole number, as 4096 or 4e9, or a size in words, as "4 GiB". */
static bool read_number(const json_t *json, int64_t *number)
{
    double real = json_real_value(json);
    if (json_is_string(json))
        return fp_size_parse(json_string_value(json), number);
    if (json_is_real(json) && !(real >= 0 && real < 0x1p62 && real == (double)(int64_t)real))
        return false;
    *number = json_is_real(json) ? (int64_t)real : json_integer_value(json);
    return json_is_number(json) && *number >= 0;
}

/* Leaves `formula` NULL if `json` is. */
static fp_status read_formula(fp_arena *arena, const json_t *json, const char **formula,
                              fp_error *err)
{
    int64_t number;
    if (!json)
        return FP_OK;
    if (read_number(json, &number))
        *formula = fp_format(arena, "%lld", (long long)number);
    else if (json_is_string(json))
        *formula = json_string_value(json);
    else
        return fp_fail(err, FP_INVALID, "a size must be a whole number, or a formula in quotes");
    return fp_formula_check(*formula, err);
}

static fp_status read_output(fp_arena *arena, json_t *json, fp_hint *hint, fp_error *err)
{
    FP_TRY(check_keys(json, (const char *const[]){"shape", "dtype", NULL}, err));
    const json_t *shape = json_object_get(json, "shape"), *dtype = json_object_get(json, "dtype");
    fp_hint_output output = {json_is_string(dtype) ? fp_dtype_named(json_string_value(dtype)) : 0};
    if (dtype && !output.dtype)
        return fp_fail(err, FP_INVALID,
                       "\"dtype\" must be a name such as float32, bfloat16 or int64");
    if (!json_is_array(shape) || json_array_size(shape) > FP_MAX_RANK)
        return fp_fail(err, FP_INVALID, "an output needs a \"shape\" of at most %d sizes",
                       FP_MAX_RANK);
    for (size_t axis = 0; axis < json_array_size(shape); axis++) {
        const char *formula = NULL;
        FP_TRY(read_formula(arena, json_array_get(shape, axis), &formula, err));
        FP_PUSH(arena, output.shape, formula);
    }
    FP_PUSH(arena, hint->outputs, output);
    return FP_OK;
}

static fp_status read_hint(fp_arena *arena, json_t *json, fp_hint *hint, fp_error *err)
{
    static const char *const keys[] = {"outputs", "workspace_bytes", "retained_bytes", NULL};
    FP_TRY(check_keys(json, keys, err));
    const json_t *outputs = json_object_get(json, "outputs");
    if (outputs && !json_is_array(outputs))
        return fp_fail(err, FP_INVALID, "\"outputs\" must be a list");
    for (size_t i = 0; i < json_array_size(outputs); i++)
        FP_TRY(read_output(arena, json_array_get(outputs, i), hint, err));
    FP_TRY(
        read_formula(arena, json_object_get(json, "workspace_bytes"), &hint->workspace_bytes, err));
    return read_formula(arena, json_object_get(json, "retained_bytes"), &hint->retained_bytes, err);
}

fp_status fp_read_hints(fp_arena *arena, const char *path, fp_hints *hints, fp_error *err)
{
    json_t *root, *json;
    const char *name;
    FP_TRY(
        load(arena, path, (const char *const[]){"operators", "format_version", NULL}, &root, err));
    json_t *operators = json_object_get(root, "operators");
    if (!json_is_object(operators))
        return fp_fail(err, FP_INVALID, "%s: \"operators\" must map each type to its hint", path);
    *hints = (fp_hints){path};
    json_object_foreach(operators, name, json)
    {
        fp_hint hint = {name};
        if (read_hint(arena, json, &hint, err) != FP_OK)
            return fp_wrap(err, "%s: operator '%.200s'", path, name);
        FP_PUSH(arena, hints->operators, hint);
    }
    return FP_OK;
}

static fp_status read_figure(const json_t *root, const char *key, int64_t *number, fp_error *err)
{
    const json_t *json = json_object_get(root, key);
    if (json && !json_is_null(json) && !read_number(json, number))
        return fp_fail(err, FP_INVALID, "\"%s\" must be a whole number", key);
    return FP_OK;
}

/* As 86, or as 8.6, which is how NVIDIA writes it. */
static fp_status read_capability(const json_t *root, int64_t *capability, fp_error *err)
{
    const json_t *json = json_object_get(root, "compute_capability");
    double number = json_number_value(json);
    if (!json || json_is_null(json))
        return FP_OK;
    if (number < 1 || number > 1000)
        return fp_fail(err, FP_INVALID,
                       "\"compute_capability\" must be a number such as 8.6 or 86, without quotes");
    *capability = llround(number < 20 ? 10 * number : number);
    return FP_OK;
}

fp_status fp_read_target(fp_arena *arena, const char *path, fp_target *target, fp_error *err)
{
    static const char *const keys[] = {
        "context_bytes", "memory_bytes", "compute_capability", "cudnn_version",
        "name",          "basis",        "format_version",     NULL};
    json_t *root;
    FP_TRY(load(arena, path, keys, &root, err));
    *target = fp_target_default;
    if (read_figure(root, "context_bytes", &target->context_bytes, err) ||
        read_figure(root, "memory_bytes", &target->memory_bytes, err) ||
        read_figure(root, "cudnn_version", &target->cudnn_version, err) ||
        read_capability(root, &target->compute_capability, err))
        return fp_wrap(err, "%s", path);
    const char *name = json_string_value(json_object_get(root, "name"));
    const char *basis = json_string_value(json_object_get(root, "basis"));
    fp_text_printable(target->name, sizeof target->name, name ? name : path);
    const json_t *context = json_object_get(root, "context_bytes");
    if (context && !json_is_null(context))
        target->basis = FP_BASIS_DECLARED;
    for (fp_basis b = FP_BASIS_QUERIED; basis && b <= FP_BASIS_ESTIMATED; b++)
        if (strcmp(basis, fp_basis_name(b)) == 0)
            target->basis = b;
    return FP_OK;
}

fp_status fp_write_target(FILE *out, const void *target, fp_error *err)
{
    const fp_target *t = target;
    json_t *root =
        json_pack("{si ss sI sI sI sI ss}", "format_version", FORMAT_VERSION, "name", t->name,
                  "compute_capability", (json_int_t)t->compute_capability, "cudnn_version",
                  (json_int_t)t->cudnn_version, "memory_bytes", (json_int_t)t->memory_bytes,
                  "context_bytes", (json_int_t)t->context_bytes, "basis", fp_basis_name(t->basis));
    bool is_written = root && json_dumpf(root, out, JSON_INDENT(2)) == 0 && fputc('\n', out) != EOF;
    json_decref(root);
    return is_written ? FP_OK : fp_fail_errno(err, "cannot write the target");
}
