/* The manifest of a split, which alone says which files belong to it. */
#ifndef FP_IO_SPLIT_MANIFEST_H
#define FP_IO_SPLIT_MANIFEST_H

#include "planner/compile/piece.h"

#define FP_MANIFEST_NAME "manifest.json"

/* Writes the pieces' order and wiring. `files` has a name for each piece. */
FP_MUST_USE fp_status fp_manifest_write(fp_arena *arena, const char *path, const fp_plan *plan,
                                        const fp_wiring *wiring, const fp_texts *files,
                                        fp_error *err);

/* Adds the pieces' names to `files`. Fails unless the file looks like a manifest of ours. */
FP_MUST_USE fp_status fp_manifest_read_files(fp_arena *arena, const char *path, fp_texts *files,
                                             fp_error *err);

#endif
