/* Looks at JSON 32 bytes at a time. Quotes and brackets are so dense that a branch on each byte
 * costs more than all else that a reader does. In a mask, bit i stands for byte i of the block. */
#ifndef FP_BASE_JSON_BLOCK_H
#define FP_BASE_JSON_BLOCK_H

#include <stdbool.h>
#include <stdint.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { FP_JSON_BLOCK_BYTES = 32 };

typedef struct {
    char bytes[FP_JSON_BLOCK_BYTES];
} fp_json_block;

/* Where the block has this byte. */
static inline uint32_t fp_json_block_find(const fp_json_block *block, char byte)
{
    uint32_t mask = 0;
#ifdef __SSE2__
    for (int i = 0; i < FP_JSON_BLOCK_BYTES; i += 16) {
        __m128i half = _mm_loadu_si128((const __m128i *)(block->bytes + i));
        mask |= (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(half, _mm_set1_epi8(byte))) << i;
    }
#else
    for (int i = 0; i < FP_JSON_BLOCK_BYTES; i++)
        mask |= (uint32_t)(block->bytes[i] == byte) << i;
#endif
    return mask;
}

/* The bytes that follow an odd number of backslashes; bit 32 is for the next block's first.
 * `is_first_escaped` is that bit of the block before. */
static inline uint64_t fp_json_block_escaped(uint32_t backslashes, bool is_first_escaped)
{
    const uint64_t even = 0x5555555555555555;
    uint64_t runs = backslashes & ~(uint32_t)is_first_escaped, starts = runs & ~(runs << 1);
    /* Adding its first bit to a run sets the bit after it. The run is of odd length if one of those
     * two is at an even place. */
    uint64_t after_even = (runs + (starts & even)) & ~runs;
    uint64_t after_odd = (runs + (starts & ~even)) & ~runs;
    return (after_even & ~even) | (after_odd & even) | is_first_escaped;
}

#endif
