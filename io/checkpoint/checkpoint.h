/* Checkpoints: named tensors in safetensors files. Only the headers are read. */
#ifndef FP_IO_CHECKPOINT_CHECKPOINT_H
#define FP_IO_CHECKPOINT_CHECKPOINT_H

#include "base/json.h"
#include "base/map.h"
#include "io/file/file.h"
#include "recipe/expr.h"

#define FP_MOST_HEADER_BYTES 100000000 /* the format's own limit, and ours for an index */
#define FP_MOST_SAVED_TENSORS (1 << 20)
#define FP_MOST_NAME_BYTES 1024
#define FP_MOST_SHARDS 16384

typedef struct {
    const char *name;
    const fp_expr *data; /* a byte range; NULL if we cannot compute with its dtype or rank */
    const fp_file *file;
    int64_t offset, size_bytes; /* in that file */
} fp_saved_tensor;

typedef struct {
    const char *key, *text;
} fp_saved_note;

typedef struct {
    fp_arena *arena; /* holds the files and recipes */
    fp_arena *names; /* holds all else, and may be freed first */
    const char *path;
    const char *folder;                 /* that holds its files: `path` itself if that is one */
    FP_LIST(fp_saved_tensor *) tensors; /* in the order of their bytes */
    fp_map *by_name;
    FP_LIST(fp_saved_note) metadata;
    fp_files files; /* with the index and configs that were read */
} fp_checkpoint;

/* What transformers and diffusers call a whole model's checkpoint. */
extern const char *const fp_model_stems[];

/* `path` is a safetensors file, an index of shards, or a folder with either. In a folder, the
 * first of `stems` that names one is taken; NULL ends them. Messages begin with a path. */
FP_MUST_USE fp_status fp_checkpoint_open(fp_arena *arena, fp_arena *names, const char *path,
                                         const char *const *stems, fp_checkpoint *checkpoint,
                                         fp_error *err);

/* Reads a JSON file of the checkpoint's folder. `json` is absent if there is no such file. */
FP_MUST_USE fp_status fp_checkpoint_read_json(fp_checkpoint *checkpoint, const char *name,
                                              fp_json *json, fp_error *err);

/* Adds the tensors of one file: all of them, or if `index` is not NULL, those whose names it maps
 * to `shard`. */
FP_MUST_USE fp_status fp_safetensors_read(fp_checkpoint *checkpoint, const fp_file *file,
                                          const fp_map *index, const void *shard, fp_error *err);

#endif
