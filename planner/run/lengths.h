/* What a model's structure says of its sequence lengths, though its file does not. */
#ifndef FP_PLANNER_RUN_LENGTHS_H
#define FP_PLANNER_RUN_LENGTHS_H

#include "planner/run/cache.h"

/* Decoders give their mask a dimension of its own, which must be the cached tokens plus the new. */
typedef struct {
    const fp_symbol *total, *past;
    fp_dim added; /* a symbol, or a number */
} fp_token_counts;

/* False if the model has no such three. */
bool fp_find_token_counts(fp_arena *arena, const fp_model *model, const fp_kv_cache *cache,
                          fp_token_counts *counts);

/* A table with a row for each position, such as learned embeddings or rotary angles. */
typedef struct {
    const char *name;
    int64_t rows;
    fp_dim needed; /* how many of them a call reads up to */
} fp_position_table;

typedef FP_LIST(fp_position_table) fp_position_tables;

fp_position_tables fp_find_position_tables(fp_arena *arena, const fp_model *model,
                                           const fp_kv_cache *cache);
/* The first that is too short for these sizes, or NULL. */
const fp_position_table *fp_outgrown_table(const fp_position_tables *tables,
                                           const fp_bindings *bindings);

#endif
