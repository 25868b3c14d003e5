/* How the whole program is called, for a manifest, whose own inputs and outputs are flat lists. */
#include "io/pt2/records.h"
#include "io/pt2/steps.h"

/* The manifest lists no new contents of a buffer or input among its outputs. */
static bool is_update(fp_json kind)
{
    return fp_json_is(kind, "buffer_mutation") || fp_json_is(kind, "parameter_mutation") ||
           fp_json_is(kind, "user_input_mutation");
}

/* Each leaf of the caller's structure is a position in the manifest's list, or a literal. */
static void put_leaves(fp_json_writer *w, const char *key, const fp_pt2_ports *ports)
{
    int position = 0;
    fp_json_begin_array(w, key);
    fp_json_keep_on_line(w);
    FP_EACH (port, *ports) {
        fp_json kind = fp_json_first(port->spec).key;
        if (is_update(kind))
            continue;
        if (!port->is_value)
            fp_json_put_verbatim(w, NULL, port->argument);
        else if (!fp_json_is(kind, "token"))
            fp_json_put_int(w, NULL, position);
        position += port->is_value;
    }
    fp_json_end_array(w);
}

void fp_pt2_put_call(fp_json_writer *w, const char *key, const fp_model *model)
{
    const fp_pt2_program *program = model->origin;
    fp_json signature = fp_json_get(fp_json_first(program->call_graph).value, "signature");
    if (!fp_json_is_object(signature))
        return;
    static const char *const copied[] = {"forward_arg_names", "in_spec", "out_spec"};
    fp_json_begin_object(w, key);
    for (size_t i = 0; i < FP_COUNT(copied); i++)
        fp_json_put_verbatim(w, copied[i], fp_json_get(signature, copied[i]));
    put_leaves(w, "inputs", &program->inputs);
    put_leaves(w, "outputs", &program->outputs);
    fp_json_end_object(w);
}
