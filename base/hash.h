/* A quick hash of bytes, for tables and for telling data apart. It is no defence against forgery.
 */
#ifndef FP_BASE_HASH_H
#define FP_BASE_HASH_H

#include <stdint.h>
#include <string.h>

/* Each bit of the result depends on every bit of the word. */
static inline uint64_t fp_hash_word(uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)word * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* `hash` is that of what came before, or 0. */
static inline uint64_t fp_hash(uint64_t hash, const void *bytes, size_t size)
{
    const unsigned char *at = bytes;
    uint64_t word;
    for (hash = fp_hash_word(hash + size); size >= sizeof word;
         at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = fp_hash_word(hash ^ word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *at++;
    return fp_hash_word(fp_hash_word(hash ^ word));
}

#endif
