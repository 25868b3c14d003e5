/* Reads a saved plan. The file is untrusted: whatever a drawing will use as an index is checked. */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "io/file/file.h"
#include "io/file/sniff.h"
#include "io/json_tree.h"
#include "io/json_version.h"
#include "io/plan/derive.h"
#include "io/plan/fields.h"
#include "io/plan/json.h"

typedef struct {
    fp_arena *arena;
    int64_t counts[FP_SCHEMA_RANGES];
    size_t position; /* in the innermost list of objects */
    fp_error *err;
} reader;

static fp_status read_typed(reader *r, const fp_schema_type *type, const json_t *json, void *at);

static fp_status expect(reader *r, bool holds, const char *what)
{
    return holds ? FP_OK : fp_fail(r->err, FP_INVALID, "expected %s", what);
}

/* Tools that hold every number as a double may write 4096 back as 4096.0 or 4.096e3. */
static bool read_whole(const json_t *json, int64_t *number)
{
    double real = json_real_value(json);
    bool is_whole_real = json_is_real(json) && fabs(real) <= 0x1p53 && real == floor(real);
    *number = is_whole_real ? (int64_t)real : json_integer_value(json);
    return is_whole_real || json_is_integer(json);
}

static fp_status read_natural(reader *r, const json_t *json, int64_t *number)
{
    return expect(r, read_whole(json, number) && *number >= 0, "a whole number, 0 or more");
}

static fp_status check_id(reader *r, const json_t *json)
{
    int64_t id;
    return expect(r, read_whole(json, &id) && (size_t)id == r->position,
                  "its position in the list");
}

static fp_status check_assumed(reader *r, const json_t *json)
{
    const char *name;
    json_t *value;
    FP_TRY(expect(r, json_is_object(json), "an object"));
    json_object_foreach((json_t *)json, name, value)
    {
        if (expect(r, read_whole(value, &(int64_t){0}), "a whole number") != FP_OK)
            return fp_wrap(r->err, "'%.200s'", name);
    }
    return FP_OK;
}

static fp_status read_index(reader *r, fp_schema_range range, const json_t *json, int *index)
{
    static const char *const nouns[] = {
        [FP_SCHEMA_NODES] = "node", [FP_SCHEMA_VALUES] = "value", [FP_SCHEMA_STEPS] = "step"};
    int64_t number;
    FP_TRY(read_natural(r, json, &number));
    if (number >= r->counts[range])
        return fp_fail(r->err, FP_INVALID, "there is no %s %" PRId64, nouns[range], number);
    *index = (int)number;
    return FP_OK;
}

static fp_status read_enum(reader *r, const char *const *names, const json_t *json, int *choice)
{
    FP_TRY(expect(r, json_is_string(json), "a string"));
    for (*choice = 0; names[*choice]; ++*choice)
        if (strcmp(names[*choice], json_string_value(json)) == 0)
            return FP_OK;
    return fp_fail(r->err, FP_INVALID, "'%.200s' is not a known word", json_string_value(json));
}

static fp_status read_shape(reader *r, const json_t *json, fp_plan_value *value)
{
    size_t rank = json_array_size(json);
    FP_TRY(expect(r, json_is_array(json) && rank <= FP_MAX_RANK, "a short list of dimensions"));
    int64_t *dims = FP_NEW(r->arena, int64_t, rank);
    for (size_t axis = 0; axis < rank; axis++)
        FP_TRY(read_typed(r, &fp_schema_size, json_array_get(json, axis), &dims[axis]));
    value->rank = (int)rank;
    value->dims = dims;
    return FP_OK;
}

/* Gives a member the value that stands for null, or for a key that is missing. */
static void set_empty(const fp_schema_type *type, char *at)
{
    if (type->kind == FP_SCHEMA_INTEGER && type->is_nullable)
        *(int64_t *)at = FP_NO_SIZE;
    else if (type->kind == FP_SCHEMA_INDEX)
        *(int *)at = -1;
    else if (type->kind == FP_SCHEMA_TEXT && !type->is_nullable)
        *(const char **)at = "";
    else if (type->kind == FP_SCHEMA_SHAPE)
        ((fp_plan_value *)at)->rank = FP_NO_RANK;
    else if (type->kind == FP_SCHEMA_OBJECT)
        for (const fp_schema_field *field = type->fields; field->type; field++)
            set_empty(field->type, at + field->offset);
}

static fp_status read_object(reader *r, const fp_schema_field *field, const json_t *json, char *at)
{
    FP_TRY(expect(r, json_is_object(json), "an object"));
    for (; field->type; field++) {
        const json_t *member = field->key ? json_object_get(json, field->key) : json;
        if (!member && field->is_core)
            return fp_fail(r->err, FP_INVALID, "'%s' is missing", field->key);
        if (!member)
            set_empty(field->type, at + field->offset);
        else if (read_typed(r, field->type, member, at + field->offset) != FP_OK)
            return field->key ? fp_wrap(r->err, "%s", field->key) : r->err->status;
    }
    return FP_OK;
}

static fp_status read_list(reader *r, const fp_schema_type *item, const json_t *json, void *at)
{
    FP_TRY(expect(r, json_is_array(json), "a list"));
    size_t count = json_array_size(json);
    fp_schema_list list = {count ? fp_alloc(r->arena, count, item->size) : NULL, count, count};
    memcpy(at, &list, sizeof list);
    reader inner = *r;
    for (size_t i = 0; i < count; i++) {
        inner.position = i;
        if (read_typed(&inner, item, json_array_get(json, i), list.items + i * item->size) != FP_OK)
            return fp_wrap(r->err, "item %zu", i);
    }
    return FP_OK;
}

static fp_status read_typed(reader *r, const fp_schema_type *type, const json_t *json, void *at)
{
    if (json_is_null(json) && type->is_nullable) {
        set_empty(type, at);
        return FP_OK;
    }
    switch (type->kind) {
    case FP_SCHEMA_INTEGER:
        return read_natural(r, json, at);
    case FP_SCHEMA_SIGNED:
        return expect(r, read_whole(json, at), "a whole number");
    case FP_SCHEMA_REAL:
        *(double *)at = json_number_value(json);
        return expect(r, json_is_number(json) && *(double *)at >= 0, "a number, 0 or more");
    case FP_SCHEMA_BOOL:
        *(bool *)at = json_is_true(json);
        return expect(r, json_is_boolean(json), "true or false");
    case FP_SCHEMA_VERDICT:
        *(fp_verdict *)at = json_is_true(json) ? FP_FITS : FP_DOES_NOT_FIT;
        return expect(r, json_is_boolean(json), "true, false or null");
    case FP_SCHEMA_TEXT:
        FP_TRY(expect(r, json_is_string(json), "a string"));
        *(const char **)at = fp_strdup(r->arena, json_string_value(json));
        return FP_OK;
    case FP_SCHEMA_INDEX:
        return read_index(r, type->range, json, at);
    case FP_SCHEMA_ENUM:
        return read_enum(r, type->names, json, at);
    case FP_SCHEMA_DTYPE:
        FP_TRY(expect(r, json_is_string(json), "a string"));
        *(fp_dtype *)at = fp_dtype_named(json_string_value(json));
        return expect(r, *(fp_dtype *)at != FP_NO_DTYPE, "a dtype such as float32");
    case FP_SCHEMA_OBJECT:
        return read_object(r, type->fields, json, at);
    case FP_SCHEMA_POINTER:
        *(void **)at = fp_alloc(r->arena, 1, type->item->size);
        return read_typed(r, type->item, json, *(void **)at);
    case FP_SCHEMA_LIST:
        return read_list(r, type->item, json, at);
    case FP_SCHEMA_ID:
        return check_id(r, json);
    case FP_SCHEMA_SHAPE:
        return read_shape(r, json, at);
    case FP_SCHEMA_ASSUMED:
        return check_assumed(r, json);
    case FP_SCHEMA_VERSION: /* checked before all else */
        break;
    }
    return FP_OK;
}

/* The checks from here on are of what the tables cannot say. */
static fp_status check_buffers(const fp_plan_run *run, fp_error *err)
{
    FP_EACH (buffer, run->buffers)
        if (buffer->first > buffer->last)
            return fp_fail(err, FP_INVALID, "run: buffers: item %td ends before it begins",
                           buffer - run->buffers.items);
    return FP_OK;
}

static fp_status check_order(fp_arena *scratch, const fp_plan *plan, fp_error *err)
{
    const fp_plan_run *run = &plan->run;
    if (run->steps.count != run->order.count)
        return fp_fail(err, FP_INVALID, "run: %zu steps for an order of %zu nodes",
                       run->steps.count, run->order.count);
    bool *has_run = FP_NEW(scratch, bool, plan->graph.nodes.count);
    FP_EACH (node, run->order) {
        if (has_run[*node])
            return fp_fail(err, FP_INVALID, "run: order: node %d comes twice", *node);
        has_run[*node] = true;
    }
    if (run->peak_step >= (int)run->order.count ||
        run->peak_node != (run->peak_step < 0 ? -1 : run->order.items[run->peak_step]))
        return fp_fail(err, FP_INVALID, "run: peak_node is not the node that runs at peak_step");
    return FP_OK;
}

static fp_status check_partitions(const fp_plan *plan, fp_error *err)
{
    size_t count = 0;
    FP_EACH (partition, plan->compile.partitions)
        count += partition->nodes.count;
    if (plan->compile.partitions.count > 0 && count != plan->run.order.count)
        return fp_fail(err, FP_INVALID, "partitions: they hold %zu nodes, and run.order has %zu",
                       count, plan->run.order.count);
    return FP_OK;
}

static fp_status check_parents(const fp_plan_graph *graph, fp_error *err)
{
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i].parent >= (int)i)
            return fp_fail(err, FP_INVALID, "graph: nodes: item %zu comes before its parent", i);
    return FP_OK;
}

static int64_t length_of(const json_t *root, const char *part, const char *key)
{
    size_t length = json_array_size(json_object_get(json_object_get(root, part), key));
    return fp_min((int64_t)length, INT32_MAX);
}

static fp_status read_plan(fp_arena *arena, fp_arena *scratch, json_t *root, fp_plan *plan,
                           fp_error *err)
{
    if (!json_is_number(json_object_get(root, "format_version")))
        return fp_fail(err, FP_INVALID, "not a plan: it has no number for format_version");
    FP_TRY(fp_json_check_version(root, FP_PLAN_FORMAT_VERSION, err));

    reader r = {arena, .err = err};
    r.counts[FP_SCHEMA_NODES] = length_of(root, "graph", "nodes");
    r.counts[FP_SCHEMA_VALUES] = length_of(root, "graph", "values");
    /* A model without nodes still holds its inputs, at step 0. */
    r.counts[FP_SCHEMA_STEPS] = fp_max(length_of(root, "run", "order"), 1);
    FP_TRY(read_typed(&r, &fp_schema_plan, root, plan));
    FP_TRY(check_parents(&plan->graph, err));
    FP_TRY(check_buffers(&plan->run, err));
    fp_plan_derive(arena, root, plan);
    FP_TRY(check_order(scratch, plan, err));
    return check_partitions(plan, err);
}

/* Feeds jansson from a file, so that a model given by mistake is refused at its first bytes. */
typedef struct {
    const fp_file *file;
    int64_t offset;
    fp_status status;
    fp_error *err;
    bool is_wide, is_big_endian; /* UTF-16, as PowerShell's `>` writes it */
} feed;

static size_t read_more(feed *f, void *buffer, size_t room)
{
    size_t size = (size_t)fp_min((int64_t)room, f->file->size_bytes - f->offset);
    if (size > 0)
        f->status = f->file->source.read(&f->file->source, f->offset, buffer, size, f->err);
    f->offset += (int64_t)size;
    return f->status == FP_OK ? size : 0;
}

static void read_byte_order_mark(feed *f)
{
    unsigned char mark[3] = {0};
    read_more(f, mark, sizeof mark);
    f->is_big_endian = memcmp(mark, "\xfe\xff", 2) == 0;
    f->is_wide = f->is_big_endian || memcmp(mark, "\xff\xfe", 2) == 0;
    f->offset = f->is_wide ? 2 : memcmp(mark, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/* JSON's escapes are UTF-16 too, so a unit beyond ASCII becomes one. */
static size_t read_more_wide(feed *f, char *buffer, size_t room)
{
    unsigned char wide[256];
    size_t size = read_more(f, wide, fp_min(sizeof wide, room / sizeof "\\uffff" * 2)), used = 0;
    for (size_t at = 0; at + 1 < size; at += 2) {
        unsigned unit = wide[at + !f->is_big_endian] << 8 | wide[at + f->is_big_endian];
        used += (size_t)snprintf(buffer + used, room - used, unit < 0x80 ? "%c" : "\\u%04x", unit);
    }
    return used;
}

static size_t feed_more(void *buffer, size_t room, void *context)
{
    feed *f = context;
    if (f->offset == 0)
        read_byte_order_mark(f);
    return f->is_wide ? read_more_wide(f, buffer, room) : read_more(f, buffer, room);
}

static fp_status parse(fp_arena *scratch, const char *path, json_t **root, fp_error *err)
{
    fp_file *file;
    FP_TRY(fp_file_open(scratch, path, &file, err));
    feed f = {file, .err = err};
    json_error_t problem;
    *root = fp_json_tree_feed(scratch, feed_more, &f, JSON_REJECT_DUPLICATES, &problem);
    FP_TRY(f.status);
    if (*root)
        return FP_OK;
    char head[FP_SNIFF_BYTES];
    f.offset = 0;
    size_t size = read_more(&f, head, sizeof head);
    FP_TRY(f.status);
    FP_TRY(fp_sniff_check_download(path, head, size, err));
    return fp_fail(err, FP_INVALID, "%s: not a plan, as --json writes them: line %d: %s", path,
                   problem.line, problem.text);
}

fp_status fp_plan_read_json(fp_arena *arena, const char *path, fp_plan **plan, fp_error *err)
{
    fp_arena *scratch = fp_arena_child(arena);
    json_t *root;
    FP_TRY(parse(scratch, path, &root, err));
    fp_plan *result = FP_NEW(arena, fp_plan, 1);
    fp_status status = read_plan(arena, scratch, root, result, err);
    fp_arena_free(scratch);
    if (status != FP_OK)
        return fp_wrap(err, "%s", path);
    *plan = result;
    return FP_OK;
}
