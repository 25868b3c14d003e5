/* Pairing a model's names with a file's. It sees names, never shapes.
 *
 * A wrapper puts a prefix before the model's names, and a head puts one before those of its base
 * model, on either side. So "net.layers.0.bias" may be the file's "model.layers.0.bias". The
 * prefixes are found once for the whole file: they are the two that make the most names agree. */
#ifndef FP_IO_CHECKPOINT_PAIRING_H
#define FP_IO_CHECKPOINT_PAIRING_H

#include "base/map.h"
#include "ir/settings.h"

typedef struct {
    const char *ours, *theirs; /* each is empty or ends in a dot */
} fp_prefixes;

typedef struct {
    fp_arena *arena;
    fp_prefixes prefixes;
    fp_map *theirs;   /* items of that list, by their usual spelling */
    fp_map *partners; /* the same, by our names */
    const fp_texts *their_names;
} fp_pairing;

/* A file that names only some weights says less about prefixes: it can take the place of ours only
 * if all our names have that. */
typedef enum { FP_ALL_NAMES, FP_SOME_NAMES } fp_name_coverage;

/* Fails if two choices of prefixes are equally good. Neither list repeats a name. */
FP_MUST_USE fp_status fp_pair_names(fp_arena *arena, const fp_texts *ours, const fp_texts *theirs,
                                    fp_name_coverage coverage, fp_pairing *pairing, fp_error *err);

/* The place in `theirs` of what one of our names was paired with, or -1. */
int64_t fp_partner_of(const fp_pairing *pairing, const char *our_name);

/* The same for a name that the model might have had. */
int64_t fp_namesake_of(const fp_pairing *pairing, const char *name);

/* "'a', 'b' and 7 more", short enough for a message. */
const char *fp_names_text(fp_arena *arena, const fp_texts *names);

#endif
