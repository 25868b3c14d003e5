/* Reads the program: its signature says which of the graph's inputs are the user's. */
#include "io/pt2/reader.h"
#include "io/pt2/steps.h"
#include "ops/aten/exposed.h"
#include "ops/kinds/effects.h"

static void note_examples(fp_pt2_scope *scope, const fp_pt2_references *inputs)
{
    fp_pt2_sizes *sizes = scope->reader->sizes;
    FP_EACH (input, *inputs) {
        const fp_json *meta = fp_pt2_meta_of(scope, *input);
        if (!meta)
            continue;
        fp_pt2_note_example(sizes, *meta);
        FP_EACH_JSON (size, fp_json_get(*meta, "sizes"))
            fp_pt2_note_example(sizes, size.value);
    }
}

static fp_status read_input(fp_pt2_scope *scope, const fp_pt2_references *names, fp_pt2_port port)
{
    fp_value *value = NULL;
    if (port.is_value)
        FP_TRY(fp_pt2_define(scope, names->items[0], &value));
    if (value && !fp_json_is(fp_json_first(port.spec).key, "user_input"))
        return fp_pt2_read_weight(scope->reader, value, port);
    if (value)
        fp_graph_add_input(scope->graph, value);
    FP_PUSH(scope->reader->arena, scope->reader->program->inputs, port);
    return FP_OK;
}

/* Inputs that are literals, such as a bool that the export was fixed to, are no values. */
static fp_status read_inputs(fp_pt2_scope *scope, fp_json specs)
{
    fp_arena *scratch = scope->reader->scratch;
    fp_pt2_references inputs = {0};
    fp_pt2_find_references(scratch, scope->inputs, &inputs);
    note_examples(scope, &inputs);

    if (fp_json_count(specs) != fp_json_count(scope->inputs))
        return FP_PT2_REJECT(scope, "the signature lists %d inputs, and the graph %d",
                             fp_json_count(specs), fp_json_count(scope->inputs));
    fp_json_item spec = fp_json_first(specs);
    FP_EACH_JSON (item, scope->inputs) {
        inputs.count = 0;
        fp_pt2_find_references(scratch, item.value, &inputs);
        if (inputs.count > 1)
            return FP_PT2_REJECT(scope, "input %d is a list", item.index);
        FP_TRY(read_input(scope, &inputs, (fp_pt2_port){item.value, spec.value, inputs.count}));
        spec = fp_json_next(spec);
    }
    return FP_OK;
}

static fp_status note_outputs(fp_pt2_scope *scope, fp_json specs)
{
    if (fp_json_count(specs) != fp_json_count(scope->outputs))
        return FP_PT2_REJECT(scope, "the signature lists %d outputs, and the graph %d",
                             fp_json_count(specs), fp_json_count(scope->outputs));
    fp_pt2_references names = {0};
    fp_json_item spec = fp_json_first(specs);
    FP_EACH_JSON (item, scope->outputs) {
        names.count = 0;
        fp_pt2_find_references(scope->reader->scratch, item.value, &names);
        if (names.count > 1)
            return FP_PT2_REJECT(scope, "output %d is a list", item.index);
        FP_PUSH(scope->reader->arena, scope->reader->program->outputs,
                (fp_pt2_port){item.value, spec.value, names.count && names.items->name.at});
        spec = fp_json_next(spec);
    }
    return FP_OK;
}

/* A functional graph returns the new contents of what it would have written in place. */
static void mark_mutated_inputs(fp_pt2_scope *scope)
{
    fp_pt2_reader *reader = scope->reader;
    fp_arena *scratch = reader->scratch;
    fp_map *targets = fp_map_new(scratch);
    FP_EACH (value, scope->graph->inputs)
        *fp_map_slot_text(targets, (*value)->name) = *value;
    FP_EACH (value, scope->graph->weights) {
        const char *name = (*value)->weight->name;
        if (name)
            *fp_map_slot_text(targets, fp_format(scratch, "self.%s", name)) = *value;
    }
    int place = -1;
    FP_EACH (port, reader->program->outputs) {
        place += port->is_value;
        fp_json_item choice = fp_json_first(port->spec);
        fp_json buffer, parameter, input;
        FP_JSON_FIELDS(choice.value, {"buffer_name", &buffer}, {"parameter_name", &parameter},
                       {"user_input_name", &input});
        const char *name = fp_json_text(scratch, buffer.at ? buffer : parameter);
        name = name ? fp_format(scratch, "self.%s", name) : fp_json_text(scratch, input);
        fp_value *target = name ? fp_map_get_text(targets, name) : NULL;
        if (!target || !port->is_value)
            continue;
        target->is_mutable = true;
        /* A gradient names its tensor too, which is being trained but is not written here. */
        if (fp_json_is(choice.key, "gradient_to_parameter") ||
            fp_json_is(choice.key, "gradient_to_user_input"))
            continue;
        FP_PUSH(reader->arena, reader->model->updates, (fp_update){place, target->id});
    }
}

/* Signatures kept for torch.export.unflatten name values, which must therefore stay. */
static void pin_module_boundaries(fp_pt2_scope *scope, fp_json call_graph)
{
    fp_pt2_references names = {0};
    fp_pt2_find_references(scope->reader->scratch, call_graph, &names);
    FP_EACH (name, names) {
        fp_value *value = fp_pt2_find_value(scope, name->name);
        if (!value)
            continue;
        FP_PUSH(scope->reader->arena, scope->reader->program->boundaries, value);
        if (value->producer)
            fp_node_pin(value->producer, "a preserved module signature names its result");
        value->is_mutable |= value->weight != NULL; /* the module may be called with another */
    }
}

fp_status fp_pt2_read(fp_arena *arena, fp_file *file, const fp_supplies *supplies, fp_model **model,
                      fp_error *err)
{
    fp_pt2_program *program = FP_NEW(arena, fp_pt2_program, 1);
    FP_TRY(fp_pt2_open(arena, file, supplies, &program->archive, err));
    *model = fp_model_new(arena, FP_PT2, file->path);
    (*model)->origin = program;
    (*model)->cannot_fold = program->archive.cannot_fold;

    fp_json module, ranges, verifiers, graph, signature;
    FP_JSON_FIELDS(program->archive.program, {"graph_module", &module},
                   {"range_constraints", &ranges}, {"verifiers", &verifiers});
    FP_JSON_FIELDS(module, {"graph", &graph}, {"signature", &signature},
                   {"module_call_graph", &program->call_graph});
    program->rest.program = FP_PT2_WITHOUT(arena, program->archive.program, "graph_module");
    program->rest.module = FP_PT2_WITHOUT(arena, module, "graph", "signature", "module_call_graph");
    program->rest.graph = FP_PT2_WITHOUT(arena, graph, FP_PT2_GRAPH_KEYS);
    program->rest.signature = FP_PT2_WITHOUT(arena, signature, "input_specs", "output_specs");
    program->spellings = fp_map_new(arena);
    fp_arena *scratch = fp_arena_child(arena);
    fp_pt2_reader reader = {
        arena,
        scratch,
        *model,
        program,
        fp_pt2_sizes_new(scratch, (*model)->dims, ranges, arena, program->spellings),
        fp_map_new(scratch),
        err};
    fp_pt2_scope scope;
    fp_pt2_open_scope(&reader, (*model)->graph, graph, fp_map_new(scratch), &scope);

    fp_json input_specs, output_specs;
    FP_JSON_FIELDS(signature, {"input_specs", &input_specs}, {"output_specs", &output_specs});
    if (!fp_json_is_array(input_specs) || !fp_json_is_array(output_specs))
        return FP_PT2_REJECT(&scope, "the signature lacks its list of inputs or outputs");
    FP_TRY(read_inputs(&scope, input_specs));
    fp_pt2_read_guards(&reader, fp_json_get(program->rest.program, "guards_code"));
    FP_TRY(fp_pt2_read_body(&scope));
    fp_pt2_find_ties(&reader);
    FP_TRY(note_outputs(&scope, output_specs));
    mark_mutated_inputs(&scope);
    pin_module_boundaries(&scope, program->call_graph);
    (*model)->is_functional = fp_json_is(fp_json_first(verifiers).value, "ATEN");
    fp_mark_mutable(*model);
    fp_aten_pin_exposed_views(*model);
    fp_arena_free(scratch);
    return FP_OK;
}
