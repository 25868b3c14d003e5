/* Mutations that keep an input well formed, so that it gets past its parser.
 *
 * Each changes `data` in place and returns the new size, which is at most `room`. The donor is
 * another input, or the same one, to take parts from. Randomness comes from rand_r(seed). */
#ifndef FP_TESTS_FUZZ_MUTATE_H
#define FP_TESTS_FUZZ_MUTATE_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} bytes;

typedef size_t mutator(uint8_t *data, size_t size, size_t room, bytes donor, unsigned *seed);

mutator mutate_onnx; /* the fields of a model */
mutator mutate_text; /* numbers, strings and brackets in JSON, expressions and CSV */

static inline size_t below(unsigned *seed, size_t limit)
{
    return (size_t)rand_r(seed) % limit;
}

/* Small, next to `old`, or next to a power of two. */
static inline int64_t awkward_number(unsigned *seed, int64_t old)
{
    static const int powers[] = {4, 5, 6, 8, 10, 16, 20, 31, 32, 40, 47, 48, 62, 63};
    uint64_t power = UINT64_C(1) << powers[below(seed, sizeof powers / sizeof *powers)];
    uint64_t choices[] = {below(seed, 3) + 1, below(seed, 28), (uint64_t)old, 0, power, -power};
    return (int64_t)(choices[below(seed, sizeof choices / sizeof *choices)] + below(seed, 3) - 1);
}

/* Puts `with`, which lies elsewhere, in the place of `length` bytes at `at`, if there is room. */
static inline size_t replace(uint8_t *data, size_t size, size_t room, size_t at, size_t length,
                             bytes with)
{
    if (size - length + with.size > room)
        return size;
    memmove(data + at + with.size, data + at + length, size - at - length);
    if (with.size)
        memcpy(data + at, with.data, with.size);
    return size - length + with.size;
}

#endif
