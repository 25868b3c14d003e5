/* The folder that `split` fills: pieces, and a manifest that vouches for them. */
#ifndef FP_IO_SPLIT_FOLDER_H
#define FP_IO_SPLIT_FOLDER_H

#include "planner/compile/piece.h"

#define FP_MANIFEST_NAME "manifest.json"
#define FP_MANIFEST_FORMAT_VERSION 1

/* Files are written out of sight first. Unless committed, it leaves the folder as it was when its
 * arena is freed. */
typedef struct fp_split_folder fp_split_folder;

/* Makes the folder if need be. Refuses one whose manifest is not that of a split, or whose pieces
 * are among `input`'s files. */
FP_MUST_USE fp_status fp_split_folder_begin(fp_arena *arena, const char *path,
                                            const fp_model *input, fp_split_folder **folder,
                                            fp_error *err);

/* Where to write the file that is to have this name. */
const char *fp_split_folder_path(const fp_split_folder *folder, const char *name);

/* Moves an earlier split out, its manifest first, and the new one in, its manifest last. A failure
 * puts everything back. */
FP_MUST_USE fp_status fp_split_folder_commit(fp_split_folder *folder, bool sync, fp_error *err);

/* "piece-003.onnx", from 1. */
const char *fp_piece_name(fp_arena *arena, fp_dialect dialect, size_t index);

/* Writes the pieces' order and wiring. */
FP_MUST_USE fp_status fp_manifest_write(fp_arena *arena, const char *path, const fp_plan *plan,
                                        const fp_wiring *wiring, fp_error *err);
/* Fails unless the file looks like one that the last wrote. */
FP_MUST_USE fp_status fp_manifest_check(fp_arena *arena, const char *path, fp_error *err);

#endif
