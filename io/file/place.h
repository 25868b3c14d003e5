/* Places: names in an open folder, which other runs may be writing to as well. */
#ifndef FP_IO_FILE_PLACE_H
#define FP_IO_FILE_PLACE_H

#include <stdbool.h>

#include "ir/settings.h"

typedef struct {
    int folder;
    const char *name;
    const char *path; /* as messages name it */
} fp_place;

/* Opens the folder of `path`, which must be one that we can write to. */
FP_MUST_USE fp_status fp_place_open(fp_arena *arena, const char *path, fp_place **place,
                                    fp_error *err);
/* Another name in the same folder. */
const fp_place *fp_place_beside(fp_arena *arena, const fp_place *place, const char *name);

/* Does anything have the name, be it only a broken link? */
bool fp_place_is_taken(const fp_place *place);
/* Keeps other runs from choosing the name while the folder is open. False if one has chosen it.
 * Where the file system has no locks it is true, and the later run fails when it commits. */
bool fp_place_claim(const fp_place *place);

FP_MUST_USE fp_status fp_place_check_space(const fp_place *place, int64_t size_bytes,
                                           fp_error *err);
/* Flushes the folder's names to disk. A folder that cannot be flushed at all is no failure. */
FP_MUST_USE fp_status fp_place_flush(const fp_place *place, fp_error *err);
/* After a rename to `place`: flushes if asked, and removes the files that only its predecessor
 * needed. Should the rename not be durable, they stay. */
void fp_place_retire(const fp_place *place, const fp_texts *names, bool sync);

/* Runs take turns to publish in a folder, so that each sees which files it makes useless. Going
 * out of turn can only leave such files behind, so nobody waits for long. */
void fp_place_begin_turn(const fp_place *place);
void fp_place_end_turn(const fp_place *place);

#endif
