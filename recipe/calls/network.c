/* Sorts 32-bit values, with no places, by a bitonic network. The values lie in rows of eight, and
 * their order runs down the first column, then the second and so on. So all but six of the
 * network's stages compare whole rows. Short lines are sorted eight at a time, a column each. */
#include "recipe/calls/order.h"

#include "recipe/cpu/cpu.h"
#include "recipe/number.h"

enum { LANES = FP_LINES_TOGETHER };

/* Aligned no more than its elements, so that it can lie anywhere in scratch. */
typedef int32_t row __attribute__((vector_size(LANES * sizeof(int32_t)), aligned(4), may_alias));

static FP_HD void compare(row *low, row *high)
{
    row change = (*low ^ *high) & (*high < *low);
    *low ^= change;
    *high ^= change;
}

static FP_HD void cross(row *r, int mask)
{
    row p = *r;
    *r = (row){p[mask],     p[1 ^ mask], p[2 ^ mask], p[3 ^ mask],
               p[4 ^ mask], p[5 ^ mask], p[6 ^ mask], p[7 ^ mask]};
}

/* Compares each column of one row with the column of the other whose number differs in the bits of
 * `mask`, and gives the lower value to the lower column. */
static FP_HD void compare_across(row *first, row *second, int mask)
{
    const row columns = {0, 1, 2, 3, 4, 5, 6, 7}, is_lower = columns < (columns ^ mask);
    row p = *first, q = *second;
    cross(&q, mask);
    row change = (p ^ q) & (((q < p) & is_lower) | ((p < q) & ~is_lower));
    q ^= change;
    cross(&q, mask);
    *first = p ^ change;
    *second = q;
}

/* The stages that compare rows `gap` apart, then half as far, and so on: two in each pass. */
static FP_HD void close_gaps(row *rows, int64_t count, int64_t gap)
{
    for (; gap >= 2; gap /= 4)
        for (row *group = rows; group < rows + count; group += 2 * gap)
            for (row *r = group; r < group + gap / 2; r++) {
                row a = r[0], b = r[gap / 2], c = r[gap], d = r[gap + gap / 2];
                compare(&a, &c);
                compare(&b, &d);
                compare(&a, &b);
                compare(&c, &d);
                r[0] = a, r[gap / 2] = b, r[gap] = c, r[gap + gap / 2] = d;
            }
    for (int64_t i = 0; gap == 1 && i < count; i += 2)
        compare(&rows[i], &rows[i + 1]);
}

/* Merges sorted stretches in pairs, into stretches of `columns` whole columns. */
static FP_HD void merge_columns(row *rows, int64_t count, int columns)
{
    for (int64_t i = 0; i < (count + 1) / 2; i++)
        compare_across(&rows[i], &rows[count - 1 - i], columns - 1);
    for (row *r = rows; columns > 2 && r < rows + count; r++) {
        if (columns > 4)
            compare_across(r, r, 2);
        compare_across(r, r, 1);
    }
    close_gaps(rows, count, count / 2);
}

static FP_HD void sort_columns(row *rows, int64_t count)
{
    for (int64_t size = 2; size <= count; size *= 2) {
        for (row *group = rows; group < rows + count; group += size)
            for (int64_t i = 0; i < size / 2; i++)
                compare(&group[i], &group[size - 1 - i]);
        close_gaps(rows, count, size / 4);
    }
}

/* Turns the bits of a float into an integer of the same rank, and back. */
static FP_HD int32_t ranked(int32_t bits, int32_t magnitude)
{
    return bits < 0 ? bits ^ magnitude : bits;
}

/* The two zeros are equal, and so must keep the order that they came in. */
static void restore_zeros(const int32_t *values, int64_t length, int32_t *sorted)
{
    for (int64_t i = 0; i < length; i++)
        if ((values[i] & INT32_MAX) == 0) {
            while ((*sorted & INT32_MAX) != 0)
                sorted++;
            *sorted++ = values[i];
        }
}

/* Sorts the keys where they are, by way of `room`. */
static FP_HD void sort_keys(int32_t *restrict keys, int lines, int64_t length,
                            int32_t *restrict room)
{
    int64_t count = 1, total = lines * length;
    while (count * LANES < total)
        count *= 2;
    for (int64_t i = lines > 1 ? 0 : total; i < count * LANES; i++)
        room[i] = INT32_MAX;
    if (lines > 1)
        for (int64_t j = 0; j < length; j++)
            for (int i = 0; i < LANES; i++)
                room[j * LANES + i] = keys[i * length + j];
    else
        memcpy(room, keys, (size_t)total * sizeof *keys);
    sort_columns((row *)room, count);
    if (lines == 1) {
        merge_columns((row *)room, count, 2);
        merge_columns((row *)room, count, 4);
        merge_columns((row *)room, count, 8);
    }
    int64_t column = lines > 1 ? length : count;
    for (int64_t j = 0; j < column; j++)
        for (int i = 0; i < LANES && i * column + j < total; i++)
            keys[i * column + j] = room[j * LANES + i];
}

FP_CLONES static bool sort_values(bool are_floats, int32_t flip, const int32_t *values, int lines,
                                  int64_t length, int32_t *restrict sorted, int32_t *restrict room)
{
    int32_t magnitude = are_floats ? INT32_MAX : 0, has_nan = 0, has_negative_zero = 0;
    for (int64_t i = 0; i < lines * length; i++) {
        has_nan |= (values[i] & magnitude) > 0x7F800000;
        has_negative_zero |= values[i] == INT32_MIN;
        sorted[i] = ranked(values[i], magnitude) ^ flip;
    }
    if (has_nan)
        return false;
    sort_keys(sorted, lines, length, room);
    for (int64_t i = 0; i < lines * length; i++)
        sorted[i] = ranked(sorted[i] ^ flip, magnitude);
    for (int i = 0; are_floats && has_negative_zero && i < lines; i++)
        restore_zeros(values + i * length, length, sorted + i * length);
    return true;
}

bool fp_sort_values(fp_dtype dtype, bool descending, const void *values, int lines, int64_t length,
                    void *sorted, uint64_t *scratch)
{
    return fp_dtype_size(dtype) == sizeof(int32_t) &&
           sort_values(dtype == FP_F32, descending ? -1 : 0, values, lines, length, sorted,
                       (int32_t *)scratch);
}
