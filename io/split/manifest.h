/* The manifest of a split, which alone says which files belong to it. */
#ifndef FP_IO_SPLIT_MANIFEST_H
#define FP_IO_SPLIT_MANIFEST_H

#include "planner/compile/piece.h"
#include "recipe/payload.h"

#define FP_MANIFEST_NAME "manifest.json"

/* What a loader tells a changed file by. */
typedef struct {
    const char *name; /* NULL for a data file that is not needed */
    int64_t size_bytes;
    uint32_t crc;
} fp_seal;

typedef struct {
    fp_seal files[FP_OUTPUT_FILES];
} fp_piece_seals;

/* Writes the pieces' order and wiring. `seals` has an item for each piece. */
FP_MUST_USE fp_status fp_manifest_write(fp_arena *arena, const char *path, const fp_plan *plan,
                                        const fp_wiring *wiring, const fp_piece_seals *seals,
                                        fp_error *err);

/* Adds the pieces' names to `files`. Fails unless the file looks like a manifest of ours. */
FP_MUST_USE fp_status fp_manifest_read_files(fp_arena *arena, const char *path, fp_texts *files,
                                             fp_error *err);

#endif
