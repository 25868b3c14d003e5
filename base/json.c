/* Checks JSON once, and afterwards finds its way by brackets and quotes alone. */
#include "base/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_block.h"
#include "base/size.h"
#include "base/text.h"

enum { DEEPEST = 200 };

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

/* An aligned block never crosses a page, so it is safe to load one that passes the text's ends. */
__attribute__((no_sanitize("address", "thread"))) static inline fp_json_block
load_block(const char *aligned)
{
    return *(const fp_json_block *)aligned;
}

/* Past the closing quote, or NULL if the line has none. */
static const char *skip_string(const char *at)
{
    for (at++;;) {
        size_t before = (uintptr_t)at % FP_JSON_BLOCK_BYTES;
        fp_json_block block = load_block(at - before);
        uint32_t stops = fp_json_block_find(&block, '"') | fp_json_block_find(&block, '\\') |
                         fp_json_block_find(&block, '\n') | fp_json_block_find(&block, 0);
        stops >>= before;
        at += stops ? (size_t)__builtin_ctz(stops) : FP_JSON_BLOCK_BYTES - before;
        if (!stops)
            continue;
        if (*at == '"')
            return at + 1;
        if (*at != '\\' || !at[1])
            return NULL;
        at += 2;
    }
}

/* A number or literal. Its spelling is checked when it is read. */
static const char *skip_word(const char *at)
{
    while ((*at >= '0' && *at <= '9') || ((*at | ' ') >= 'a' && (*at | ' ') <= 'z') || *at == '-' ||
           *at == '+' || *at == '.')
        at++;
    return at;
}

fp_status fp_json_fail_at(const char *text, const char *at, const char *problem, fp_error *err)
{
    size_t line = 1, column = 1;
    for (const char *c = text; c < at; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + ((*c & 0xC0) != 0x80);
    }
    if (!*at)
        return fp_fail(err, FP_INVALID, "line %zu, column %zu: malformed JSON: it ends too early",
                       line, column);
    return fp_fail(err, FP_INVALID, "line %zu, column %zu: malformed JSON near '%.*s': %s", line,
                   column, (int)fp_min((int64_t)strcspn(at, "\r\n"), 24), at, problem);
}

static bool take(const char **cursor, char mark)
{
    if (**cursor != mark)
        return false;
    *cursor = skip_space(*cursor + 1);
    return true;
}

/* Each check steps over its part and the space after it, or stops at a fault and says what it is.
 */
static const char *check_value(const char **cursor, int depth);

static const char *check_string(const char **cursor, const char *if_absent)
{
    if (**cursor != '"')
        return if_absent;
    const char *end = skip_string(*cursor);
    if (!end)
        return "the closing quote is missing";
    *cursor = skip_space(end);
    return NULL;
}

static const char *check_key(const char **cursor)
{
    const char *fault = check_string(cursor, "expected a key in double quotes");
    return fault || take(cursor, ':') ? fault : "expected ':'";
}

static const char *check_items(const char **cursor, char closer, int depth)
{
    if (take(cursor, closer))
        return NULL;
    do {
        if (**cursor == closer)
            return "a comma must not follow the last item";
        const char *fault = closer == '}' ? check_key(cursor) : NULL;
        if (fault || (fault = check_value(cursor, depth + 1)))
            return fault;
    } while (take(cursor, ','));
    if (take(cursor, closer))
        return NULL;
    return closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'";
}

static const char *check_value(const char **cursor, int depth)
{
    if (depth > DEEPEST)
        return "it is nested too deeply";
    if (take(cursor, '{'))
        return check_items(cursor, '}', depth);
    if (take(cursor, '['))
        return check_items(cursor, ']', depth);
    const char *end = skip_word(*cursor);
    if (end == *cursor)
        return check_string(cursor, "expected a value");
    *cursor = skip_space(end);
    return NULL;
}

fp_status fp_json_parse(const char *text, size_t size, fp_json *json, fp_error *err)
{
    const char *start = skip_space(text), *cursor = start;
    const char *fault = check_value(&cursor, 0);
    if (fault || cursor != text + size)
        return fp_json_fail_at(text, cursor, fault ? fault : "expected the end of the file", err);
    while (skip_space(cursor - 1) != cursor - 1)
        cursor--;
    *json = (fp_json){start, cursor};
    return FP_OK;
}

/* From each opening quote up to its closing one. */
static uint32_t between(uint32_t quotes)
{
    for (int shift = 1; shift < FP_JSON_BLOCK_BYTES; shift *= 2)
        quotes ^= quotes << shift;
    return quotes;
}

/* Past the end of an array or object. One kind of bracket is enough to count, as they nest. */
static const char *skip_container(const char *start)
{
    char opener = *start, closer = opener == '{' ? '}' : ']';
    size_t before = (uintptr_t)start % FP_JSON_BLOCK_BYTES;
    uint32_t wanted = UINT32_MAX << before, in_string = 0;
    uint64_t escaped = 0;
    int depth = 0;
    for (const char *at = start - before;; at += FP_JSON_BLOCK_BYTES, wanted = UINT32_MAX) {
        fp_json_block block = load_block(at);
        escaped = fp_json_block_escaped(fp_json_block_find(&block, '\\') & wanted, escaped >> 32);
        uint32_t quotes = fp_json_block_find(&block, '"') & wanted & ~(uint32_t)escaped;
        in_string = between(quotes ^ in_string >> 31);
        uint32_t openers = fp_json_block_find(&block, opener);
        uint32_t brackets = (openers | fp_json_block_find(&block, closer)) & wanted & ~in_string;
        for (; brackets; brackets &= brackets - 1) {
            int place = __builtin_ctz(brackets);
            depth += (int)(openers >> place & 1) * 2 - 1;
            if (depth == 0)
                return at + place + 1;
        }
    }
}

fp_json fp_json_at(const char *start)
{
    if (!start)
        return (fp_json){0};
    if (*start == '{' || *start == '[')
        return (fp_json){start, skip_container(start)};
    return (fp_json){start, *start == '"' ? skip_string(start) : skip_word(start)};
}

/* The item that follows an opening bracket or a comma at `mark`. */
static fp_json_item item_after(const char *mark, int index, bool has_keys)
{
    fp_json_item item = {.index = index, .has_keys = has_keys};
    if (*mark == '}' || *mark == ']')
        return item;
    const char *at = skip_space(mark + 1);
    if (*at == '}' || *at == ']')
        return item;
    if (has_keys) {
        item.key = fp_json_at(at);
        at = skip_space(skip_space(item.key.end) + 1);
    }
    item.value = fp_json_at(at);
    return item;
}

fp_json_item fp_json_first(fp_json container)
{
    if (!container.at || (*container.at != '{' && *container.at != '['))
        return (fp_json_item){0};
    return item_after(container.at, 0, *container.at == '{');
}

fp_json_item fp_json_next(fp_json_item item)
{
    if (!item.value.at)
        return item;
    return item_after(skip_space(item.value.end), item.index + 1, item.has_keys);
}

int fp_json_count(fp_json container)
{
    int count = 0;
    FP_EACH_JSON (item, container)
        count++;
    return count;
}

fp_json fp_json_get(fp_json object, const char *key)
{
    FP_EACH_JSON (member, object)
        if (fp_json_is(member.key, key))
            return member.value;
    return (fp_json){0};
}

void fp_json_fields(fp_json object, const fp_json_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *fields[i].value = (fp_json){0};
    FP_EACH_JSON (member, object)
        for (size_t i = 0; i < count; i++)
            if (!fields[i].value->at && fp_json_is(member.key, fields[i].key))
                *fields[i].value = member.value;
}

bool fp_json_same(fp_json a, fp_json b)
{
    return a.at && b.at && a.end - a.at == b.end - b.at &&
           memcmp(a.at, b.at, (size_t)(a.end - a.at)) == 0;
}

static bool is_written(fp_json json, const char *text)
{
    return fp_json_same(json, (fp_json){text, text + strlen(text)});
}

bool fp_json_is_array(fp_json json)
{
    return json.at && *json.at == '[';
}

bool fp_json_is_string(fp_json json)
{
    return json.at && *json.at == '"';
}

bool fp_json_is_object(fp_json json)
{
    return json.at && *json.at == '{';
}

/* Reads \uXXXX, or gives 0. */
static unsigned take_code_unit(const char **at)
{
    char digits[5] = "";
    if (strncmp(*at, "\\u", 2) != 0 || strspn(*at + 2, "0123456789abcdefABCDEF") < 4)
        return 0;
    memcpy(digits, *at + 2, 4);
    *at += 6;
    return (unsigned)strtoul(digits, NULL, 16);
}

/* The character that the escape at `*at` stands for. 0 for a NUL, half a character or no escape. */
static unsigned take_escape(const char **at)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, (*at)[1], sizeof letters - 1);
    if (letter) {
        *at += 2;
        return (unsigned)meanings[letter - letters];
    }
    unsigned code = take_code_unit(at);
    if (code < 0xD800 || code > 0xDFFF)
        return code;
    unsigned low = take_code_unit(at);
    bool is_pair = code < 0xDC00 && low >= 0xDC00 && low <= 0xDFFF;
    return is_pair ? 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF)) : 0;
}

bool fp_json_is(fp_json json, const char *text)
{
    if (!fp_json_is_string(json))
        return false;
    for (const char *at = json.at + 1; at < json.end - 1;) {
        bool is_escape = *at == '\\';
        if (!*text || (is_escape ? take_escape(&at) != fp_utf8_decode(text) : *at++ != *text))
            return false;
        text += is_escape ? fp_utf8_length(text) : 1;
    }
    return !*text;
}

bool fp_json_is_null(fp_json json)
{
    return is_written(json, "null");
}

bool fp_json_is_bool(fp_json json)
{
    return fp_json_is_true(json) || is_written(json, "false");
}

bool fp_json_is_among(fp_json json, const char *const *texts)
{
    while (*texts && !fp_json_is(json, *texts))
        texts++;
    return *texts;
}

bool fp_json_is_true(fp_json json)
{
    return is_written(json, "true");
}

bool fp_json_int(fp_json json, int64_t *value)
{
    if (!json.at)
        return false;
    if (fp_json_is_bool(json)) {
        *value = fp_json_is_true(json);
        return true;
    }
    char *end;
    errno = 0;
    int64_t number = strtoll(json.at, &end, 10);
    if (errno || end != json.end)
        return false;
    *value = number;
    return true;
}

bool fp_json_real(fp_json json, double *value)
{
    static const struct {
        const char *name;
        double value;
    } unusual[] = {{"Infinity", INFINITY}, {"-Infinity", -INFINITY}, {"NaN", NAN}};
    for (size_t i = 0; i < FP_COUNT(unusual); i++)
        if (fp_json_is(json, unusual[i].name) || is_written(json, unusual[i].name)) {
            *value = unusual[i].value;
            return true;
        }
    double number = fp_json_number(json);
    if (!isnan(number))
        *value = number;
    return !isnan(number);
}

double fp_json_number(fp_json json)
{
    if (!json.at || !strchr("-0123456789", *json.at))
        return NAN;
    char *end;
    double number = strtod(json.at, &end);
    return end == json.end && isfinite(number) ? number : NAN;
}

bool fp_json_whole(fp_json json, int64_t *value)
{
    if (!fp_json_is_bool(json) && fp_json_int(json, value))
        return true;
    double number = fp_json_number(json);
    bool is_whole = fabs(number) < 0x1p63 && number == floor(number);
    if (is_whole)
        *value = (int64_t)number;
    return is_whole;
}

const char *fp_json_text(fp_arena *arena, fp_json json)
{
    if (!fp_json_is_string(json))
        return NULL;
    /* No escape is shorter than what it stands for. */
    char *text = FP_NEW(arena, char, json.end - json.at - 1), *end = text;
    for (const char *at = json.at + 1, *last = json.end - 1; at < last;) {
        const char *escape = memchr(at, '\\', (size_t)(last - at));
        end = mempcpy(end, at, (size_t)((escape ? escape : last) - at));
        if (!escape)
            break;
        at = escape;
        unsigned code = take_escape(&at);
        if (!code)
            return NULL;
        end += fp_utf8_encode(code, end);
    }
    return text;
}
