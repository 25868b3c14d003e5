/* What the writer's files share. All that foldplan understands is written from the IR. Where a part
 * has a record, the members of it that we do not know follow, so that what a later PyTorch adds is
 * carried over. */
#ifndef FP_IO_PT2_WRITER_H
#define FP_IO_PT2_WRITER_H

#include "base/json_writer.h"
#include "io/format.h"
#include "io/pt2/records.h"
#include "ops/aten/strides.h"

/* A weight as it is written. */
typedef struct {
    const char *name;
    fp_weight_role role;
    fp_strided place; /* unless it has a record */
} fp_pt2_placed;

/* What goes into an entry of the zip. */
typedef struct {
    const fp_expr *recipe;
    const fp_json_writer *json;
} fp_pt2_content;

typedef struct {
    fp_arena *arena, *scratch;
    const fp_model *model;
    const fp_pt2_program *program; /* blank for a model that was not read */
    fp_json_writer *json;          /* the text in hand */
    fp_values weights;             /* of all graphs */
    const char **names;            /* by value id */
    const fp_pt2_placed **placed;  /* by value id */
    struct fp_pt2_symbols *symbols;
    fp_zip_entries entries;
    FP_LIST(fp_pt2_content) contents; /* one an entry */
} fp_pt2_writer;

/* write.c */

void fp_pt2_add_entry(fp_pt2_writer *w, fp_zip_entry entry, fp_pt2_content content);
/* Makes `w->json` the text of a new entry. */
void fp_pt2_begin_entry(fp_pt2_writer *w, const char *path);
/* Ends an object with the members of its record but for those listed, which were written anew. */
void fp_pt2_end(const fp_pt2_writer *w, fp_json record, const char *const *written);
#define FP_PT2_END(w, record, ...) fp_pt2_end(w, record, (const char *const[]){__VA_ARGS__, NULL})

/* write_values.c */

void fp_pt2_name_values(fp_pt2_writer *w);
/* `stem`, or a name like it that is not yet in `taken`. */
const char *fp_pt2_take_name(fp_arena *arena, fp_map *taken, const char *stem, int id);
/* The inferred type; or the declared one, of a value that inference has not seen. */
const fp_type *fp_pt2_type_of(const fp_value *value);
fp_pt2_kind fp_pt2_kind_of(const fp_value *value);
/* {"name": ...}, or a number's {"as_name": ...}. */
void fp_pt2_put_name(const fp_pt2_writer *w, const char *key, const fp_value *value);
/* {"as_tensor": {"name": ...}} and the like; and an array of those. NULL is None. */
void fp_pt2_put_value(const fp_pt2_writer *w, const char *key, const fp_value *value);
void fp_pt2_put_values(const fp_pt2_writer *w, const char *key, fp_values values);
/* {"as_tensors": [...]} and the like. */
void fp_pt2_put_list(const fp_pt2_writer *w, const char *key, fp_values values);
/* Copies a record, with its references naming `values` in turn. If there is no record, or they are
 * not as many and of the same kinds, writes nothing and gives false. Nones count for nothing. */
bool fp_pt2_put_like(const fp_pt2_writer *w, const char *key, fp_json record, fp_values values);

/* write_types.c */

void fp_pt2_put_device(const fp_pt2_writer *w, const char *key, const char *device, fp_json record);
/* Its description: a tensor's dtype, sizes and strides, or what a number equals. */
void fp_pt2_describe(const fp_pt2_writer *w, const char *key, const fp_value *value);

/* write_symbols.c */

struct fp_pt2_symbols *fp_pt2_symbols_new(const fp_pt2_writer *w);
/* Its value for the sample inputs, or FP_NO_SIZE. */
int64_t fp_pt2_example_of(const fp_pt2_writer *w, fp_dim size);
/* The size, or a new symbol for it where PyTorch could not follow it. */
fp_dim fp_pt2_stated_size(const fp_pt2_writer *w, fp_dim size);
fp_dim fp_pt2_stated_stride(const fp_pt2_writer *w, fp_dim stride);
/* Copies a description, unless it refers to a symbol that the program lacks. */
bool fp_pt2_put_recorded(const fp_pt2_writer *w, const char *key, fp_json record);
/* A size that fp_pt2_stated_size gave. */
void fp_pt2_put_size(const fp_pt2_writer *w, const char *key, fp_dim size);
/* A number of which nothing is known. */
void fp_pt2_put_unknown(const fp_pt2_writer *w, const char *key, fp_pt2_kind kind);
/* The ranges of the symbols that have been written. */
void fp_pt2_put_ranges(const fp_pt2_writer *w, const char *key, fp_json record);

/* write_weights.c */

/* Adds the storages and their configs, and fills `placed`. */
FP_MUST_USE fp_status fp_pt2_add_weights(fp_pt2_writer *w, fp_error *err);

/* write_metadata.c */

/* The module stacks on either side of a run of nodes that have none. */
typedef struct {
    bool are_found;
    fp_json before, after;
} fp_pt2_neighbours;

/* Call it for a graph's nodes in order, with `neighbours` zeroed at first. */
void fp_pt2_put_metadata(const fp_pt2_writer *w, const fp_node *node,
                         fp_pt2_neighbours *neighbours);

/* write_graph.c */

/* Ends a graph whose lists of inputs and outputs have been written. It is handed `inputs`. */
void fp_pt2_end_graph(const fp_pt2_writer *w, const fp_graph *graph, fp_json record,
                      fp_values inputs);

/* write_program.c */

void fp_pt2_put_program(const fp_pt2_writer *w);

#endif
