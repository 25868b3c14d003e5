/* What the writer's files share. It copies the JSON that was read and replaces what has changed, so
 * whatever a later PyTorch adds is carried over. */
#ifndef FP_IO_PT2_WRITER_H
#define FP_IO_PT2_WRITER_H

#include "io/format.h"
#include "io/pt2/records.h"
#include "io/pt2/text.h"
#include "ops/aten/strides.h"

/* A weight that folding made. It is written as a buffer, which follows the module to a device. */
typedef struct {
    const char *name; /* in the module, quoted */
    fp_pt2_folder folder;
    fp_strided place;
} fp_pt2_folded;

/* What goes into an entry of the zip. */
typedef struct {
    const fp_expr *recipe;
    const fp_text *text;
} fp_pt2_content;

typedef struct {
    fp_arena *arena, *scratch;
    const fp_model *model;
    const fp_pt2_program *program;
    fp_values weights;            /* of all graphs */
    const char **names;           /* by value id: unique, and quoted */
    const fp_pt2_folded **folded; /* by value id */
    fp_zip_entries entries;
    FP_LIST(fp_pt2_content) contents; /* one an entry */
} fp_pt2_writer;

/* write.c */

void fp_pt2_add_entry(fp_pt2_writer *w, fp_zip_entry entry, fp_pt2_content content);
void fp_pt2_add_text(fp_pt2_writer *w, const char *path, const fp_text *text);

/* write_values.c */

void fp_pt2_name_values(fp_pt2_writer *w);
fp_json fp_pt2_device_of(const fp_value *value);
/* {"as_tensor": {"name": ...}} and the like; and a list of those. */
void fp_pt2_put_argument(const fp_pt2_writer *w, fp_text *text, const fp_value *value);
void fp_pt2_put_arguments(const fp_pt2_writer *w, fp_text *text, const fp_values *values);
/* Copies `json`, with its references naming the values in turn. Gaps among those are skipped. */
void fp_pt2_put_renamed(const fp_pt2_writer *w, fp_text *text, fp_json json,
                        const fp_values *values);
/* The value's entry in its graph's table. */
void fp_pt2_put_meta(const fp_pt2_writer *w, fp_text *text, const fp_value *value);

/* write_weights.c */

/* Adds the storages and their configs, and fills `folded`. */
FP_MUST_USE fp_status fp_pt2_add_weights(fp_pt2_writer *w, fp_error *err);

/* write_graph.c */

/* `inputs` are the values that the graph is handed. The two lists stand for its inputs and outputs
 * in the JSON. */
void fp_pt2_put_graph(const fp_pt2_writer *w, fp_text *text, const fp_graph *graph,
                      const fp_values *inputs, const fp_text *input_list,
                      const fp_text *output_list);

/* write_program.c */

void fp_pt2_put_program(const fp_pt2_writer *w, fp_text *text);

#endif
