#include "base/size.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char prefixes[] = "KMGTPE";

fp_size_string fp_size_text(int64_t bytes)
{
    fp_size_string out = {"unknown"};
    if (bytes < 0)
        return out;
    if (bytes < FP_KIB) {
        snprintf(out.text, sizeof out.text, "%d B", (int)bytes);
        return out;
    }
    int prefix = 0;
    double amount = (double)bytes / 1024;
    for (; amount >= 1023.5; prefix++)
        amount /= 1024;
    int hundredths = (int)(amount * 100 + 0.5), tenths = (int)(amount * 10 + 0.5);
    char unit = prefixes[prefix];
    if (hundredths < 1000)
        snprintf(out.text, sizeof out.text, "%d.%02d %ciB", hundredths / 100, hundredths % 100,
                 unit);
    else if (tenths < 1000)
        snprintf(out.text, sizeof out.text, "%d.%d %ciB", tenths / 10, tenths % 10, unit);
    else
        snprintf(out.text, sizeof out.text, "%d %ciB", (int)(amount + 0.5), unit);
    return out;
}

/* Bytes in the unit, or 0 if it is none. */
static int64_t unit_bytes(const char *unit, size_t length)
{
    if (length == 0 || (length == 1 && (*unit | 0x20) == 'b'))
        return 1;
    bool binary = length == 1 || (length == 2 && (unit[1] | 0x20) == 'i') ||
                  (length == 3 && strncasecmp(unit + 1, "ib", 2) == 0);
    if (!binary && (length != 2 || (unit[1] | 0x20) != 'b'))
        return 0;
    int64_t bytes = 1;
    for (const char *prefix = prefixes; *prefix; prefix++) {
        bytes *= binary ? 1024 : 1000;
        if ((*prefix | 0x20) == (*unit | 0x20))
            return bytes;
    }
    return 0;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

bool fp_size_parse(const char *text, int64_t *bytes)
{
    text += strspn(text, " \t");
    if (!is_digit(text[*text == '.']))
        return false;
    int64_t whole = 0;
    for (; is_digit(*text); text++)
        whole = fp_add_sat(fp_mul_sat(whole, 10), *text - '0');
    double fraction = 0, place = 1;
    if (*text == '.')
        for (text++; is_digit(*text); text++)
            fraction += (*text - '0') * (place /= 10);
    text += strspn(text, " \t");
    size_t length = strcspn(text, " \t");
    int64_t unit = unit_bytes(text, length);
    if (!unit || (unit == 1 && fraction > 0) || text[length + strspn(text + length, " \t")])
        return false;
    *bytes = fp_add_sat(fp_mul_sat(whole, unit), (int64_t)(fraction * (double)unit + 0.5));
    return *bytes < INT64_MAX;
}
