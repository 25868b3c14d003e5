/* Dense rows of every map and of selections, in a form that the compiler turns into vector code. */
#include "recipe/cpu/cpu.h"

#include "recipe/formula.h"

typedef struct {
    char *out;
    const char *x, *y;
    int64_t count;
} row;

static FP_HD bool map_of(fp_map_kind map, fp_dtype dtype, int size, row r)
{
    int faults = 0;
    FP_INDEPENDENT
    for (int64_t i = 0; i < r.count; i++)
        faults |= !fp_map_element(map, dtype, r.out + i * size, r.x + i * size, r.y + i * size);
    return !faults;
}

#define CASE(name, ...) \
    case FP_##name:     \
        return map_of(FP_##name, dtype, size, r);

static FP_HD bool map_floats(fp_map_kind map, fp_dtype dtype, int size, row r)
{
#define FP_ANY_MAP CASE
#define FP_FLOAT_MAP CASE
#define FP_INT_MAP(...)
    switch (map) {
#include "recipe/maps.def"
    default:
        return false;
    }
}

static FP_HD bool map_integers(fp_map_kind map, fp_dtype dtype, int size, row r)
{
#define FP_ANY_MAP CASE
#define FP_FLOAT_MAP(...)
#define FP_INT_MAP CASE
    switch (map) {
#include "recipe/maps.def"
    default:
        return false;
    }
}

#define DTYPES(X)           \
    X(F32, 4, map_floats)   \
    X(F64, 8, map_floats)   \
    X(I8, 1, map_integers)  \
    X(U8, 1, map_integers)  \
    X(I16, 2, map_integers) \
    X(U16, 2, map_integers) \
    X(I32, 4, map_integers) \
    X(U32, 4, map_integers) \
    X(I64, 8, map_integers) \
    X(U64, 8, map_integers)

#define X(DTYPE, SIZE, family)                                \
    FP_CLONES static bool map_##DTYPE(fp_map_kind map, row r) \
    {                                                         \
        return family(map, FP_##DTYPE, SIZE, r);              \
    }
DTYPES(X)
#undef X

bool fp_cpu_map(fp_map_kind map, fp_dtype dtype, char *out, const char *x, const char *y,
                int64_t count)
{
    if (fp_cpu_has_elementary(map, dtype)) {
        fp_cpu_elementary(map, dtype, out, x, y, count);
        return true;
    }
    switch (dtype) {
#define X(DTYPE, SIZE, family) \
    case FP_##DTYPE:           \
        return map_##DTYPE(map, (row){out, x, y, count});
        DTYPES(X)
#undef X
    default:
        return false;
    }
}

static FP_HD void fold_of(fp_map_kind map, fp_dtype dtype, int size, char *room, const char *in,
                          int64_t count)
{
    for (int64_t half; (half = count / 2) > 0; count = half, in = room) {
        map_of(map, dtype, size, (row){room, in, in + half * size, half});
        if (count % 2)
            fp_map_element(map, dtype, room, room, in + (count - 1) * size);
    }
}

static FP_HD void fold_words(fp_map_kind map, fp_dtype dtype, char *room, const char *in,
                             int64_t count)
{
    if (map == FP_ADD)
        fold_of(FP_ADD, dtype, 4, room, in, count);
    else if (map == FP_MUL)
        fold_of(FP_MUL, dtype, 4, room, in, count);
    else if (map == FP_MIN)
        fold_of(FP_MIN, dtype, 4, room, in, count);
    else
        fold_of(FP_MAX, dtype, 4, room, in, count);
}

FP_CLONES static void fold(fp_map_kind map, fp_dtype dtype, char *room, const char *in,
                           int64_t count)
{
    if (dtype == FP_F32)
        fold_words(map, FP_F32, room, in, count);
    else
        fold_words(map, FP_I32, room, in, count);
}

void fp_cpu_fold(fp_map_kind map, fp_dtype dtype, char *room, const char *in, int64_t count)
{
    fold(map, dtype, room, in, count);
}

/* Both are loaded, so that choosing takes no branch. */
#define SELECT_EACH(T)                                                           \
    for (int64_t i = 0; i < count; i++) {                                        \
        T first = FP_ELEMENT(T, then + i * (int64_t)sizeof(T));                  \
        T second = FP_ELEMENT(T, otherwise + i * (int64_t)sizeof(T));            \
        FP_ELEMENT(T, out + i * (int64_t)sizeof(T)) = truth[i] ? first : second; \
    }

FP_CLONES static void select_row(int size, char *restrict out, const char *truth, const char *then,
                                 const char *otherwise, int64_t count)
{
    if (size == 1) {
        SELECT_EACH(uint8_t)
    } else if (size == 2) {
        SELECT_EACH(uint16_t)
    } else if (size == 4) {
        SELECT_EACH(uint32_t)
    } else if (size == 8) {
        SELECT_EACH(uint64_t)
    } else {
        for (int64_t i = 0; i < count; i++)
            fp_copy_element(size, out + i * size, (truth[i] ? then : otherwise) + i * size);
    }
}

void fp_cpu_select(int size, char *out, const char *truth, const char *then, const char *otherwise,
                   int64_t count)
{
    select_row(size, out, truth, then, otherwise, count);
}
