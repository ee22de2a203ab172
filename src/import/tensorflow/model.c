/* What the names in a canned estimator's checkpoint mean. */
#include "import/tensorflow/model.h"

#include <stdio.h>

static const char *const biases[] = {"dnn/logits/bias", "linear/linear_model/bias_weights"};

/* v1 names a slot after its optimizer, and numbers the later ones. */
static const char *const v1_slots[][2] = {{"Adagrad", "accumulator"},
                                          {"Ftrl", "accumulator"},
                                          {"Ftrl_1", "linear"},
                                          {"Adam", "m"},
                                          {"Adam_1", "v"},
                                          {"Momentum", "momentum"},
                                          {"RMSProp", "rms"},
                                          {"RMSProp_1", "momentum"},
                                          {"RMSProp_2", "momentum"}};

void ls_tf_note(ls_tf_model *model, const char *format, ...)
{
    ls_error note;
    va_list values;
    va_start(values, format);
    ls_error_vset(&note, LS_OK, format, values);
    va_end(values);
    model->notes = ls_json_push(model->notes, json_string(note.message));
}

/* The child under `key`, which is made if it is new. NULL when out of memory. */
static json_t *child(json_t *parent, const char *key, json_t *(*make)(void))
{
    if (!json_object_get(parent, key)) (void)json_object_set_new(parent, key, make());
    return json_object_get(parent, key);
}

static ls_status add_tensor(ls_tf_model *model, const char *variable, const char *slot,
                            size_t number, ls_error *err)
{
    json_t *numbers = child(child(model->variables, variable, json_object), slot, json_array);
    model->optimizers[ls_tf_is_linear(variable)].has_variables = true;
    return json_array_append_new(numbers, ls_json_count(number)) == 0 ? LS_OK : ls_fail_memory(err);
}

/* Cuts off the last part of a name, and gives it. */
static char *cut_last(char *name)
{
    char *slash = strrchr(name, '/');
    if (slash) *slash++ = '\0';
    return slash;
}

/* Each shard of a variable may have a slot of its own, under /part_N or /t_N. */
static void cut_shard(char *variable)
{
    char *slash = strrchr(variable, '/');
    if (!slash || (strncmp(slash, "/part_", 6) != 0 && strncmp(slash, "/t_", 3) != 0)) return;
    const char *digits = strchr(slash, '_') + 1;
    if (*digits && !digits[strspn(digits, "0123456789")]) *slash = '\0';
}

static ls_status add_slot(ls_tf_model *model, const char *optimizer, char *variable,
                          const char *slot, size_t number, ls_error *err)
{
    cut_shard(variable);
    ls_tf_optimizer *owner = &model->optimizers[ls_tf_is_linear(variable)];
    if (!owner->name) owner->name = optimizer;
    if (json_object_set_new(owner->slots, slot, json_true()) != 0) return ls_fail_memory(err);
    return add_tensor(model, variable, slot, number, err);
}

/* `name` is OPTIMIZER/SETTING, or OPTIMIZER/VARIABLE/SLOT. */
static ls_status add_v2_state(ls_tf_model *model, char *name, size_t number, ls_error *err)
{
    model->v2 = true;
    const char *last = cut_last(name);
    char *variable = name;
    const char *optimizer = strsep(&variable, "/");
    if (variable) return add_slot(model, optimizer, variable, last, number, err);
    double value = 0;
    LS_TRY(ls_bundle_scalar(&model->bundle, &model->bundle.tensors[number], &value, err));
    return json_object_set_new(child(model->scalars, optimizer, json_object), last,
                               ls_json_number(value)) == 0
               ? LS_OK
               : ls_fail_memory(err);
}

static bool has_third_rmsprop_slot(const ls_bundle *bundle, const char *variable)
{
    for (size_t i = 0; i < bundle->count; i++)
        if (ls_tf_is_linear(bundle->tensors[i].name) == ls_tf_is_linear(variable) &&
            ls_ends_with(bundle->tensors[i].name, "/RMSProp_2"))
            return true;
    return false;
}

static ls_status add_v1_slot(ls_tf_model *model, char *name, size_t number, ls_error *err)
{
    const char *suffix = cut_last(name), *slot = suffix;
    for (size_t i = 0; i < LS_COUNT(v1_slots); i++)
        if (strcmp(suffix, v1_slots[i][0]) == 0) slot = v1_slots[i][1];
    /* Centered, it has one more in the middle. */
    if (strcmp(suffix, "RMSProp_1") == 0 && has_third_rmsprop_slot(&model->bundle, name))
        slot = "mg";
    return add_slot(model, suffix, name, slot, number, err);
}

static ls_status read_step(ls_tf_model *model, const ls_bundle_tensor *tensor, ls_error *err)
{
    double step = 0;
    LS_TRY(ls_bundle_scalar(&model->bundle, tensor, &step, err));
    if (!(step >= 0 && step <= 1e15))
        return ls_fail(err, LS_DAMAGED, "{file:%s} has a global_step of %g", model->bundle.prefix,
                       step);
    model->step = (uint64_t)step;
    return LS_OK;
}

/* v2 keeps its optimizers under training/, which has a number if there are several heads. */
static char *after_v2_scope(char *name)
{
    if (strncmp(name, "training", strlen("training")) != 0) return NULL;
    char *end = name + strlen("training");
    end += strspn(end, "_0123456789");
    return *end == '/' ? end + 1 : NULL;
}

static ls_status sort_tensor(ls_tf_model *model, size_t number, ls_error *err)
{
    const ls_bundle_tensor *tensor = &model->bundle.tensors[number];
    char *name = ls_arena_format(&model->bundle.arena, "%s", tensor->name);
    if (!name) return ls_fail_memory(err);
    const char *slash = strrchr(name, '/'), *last = slash ? slash + 1 : name;
    double unused = 0;
    if (strcmp(name, "global_step") == 0) return read_step(model, tensor, err);
    /* Under MirroredStrategy, every replica's copy of a slot is saved. */
    if (slash && strncmp(last, "replica_", strlen("replica_")) == 0) return LS_OK;
    /* The step says the same as these powers of v1's Adam. */
    if (tensor->rank == 0 && strncmp(last, "beta", 4) == 0 && strstr(last, "_power"))
        return ls_bundle_scalar(&model->bundle, tensor, &unused, err);
    char *state = after_v2_scope(name);
    if (state && last > state) return add_v2_state(model, state, number, err);
    if (slash && *last >= 'A' && *last <= 'Z' && !ls_ends_with(last, "_embedding"))
        return add_v1_slot(model, name, number, err);
    return add_tensor(model, name, "", number, err);
}

/* v2's plain SGD has no slots to say whose it is, but the DNN's optimizer is named first. */
static void assign_stateless(ls_tf_model *model, ls_tf_optimizer *tower, const char *taken)
{
    for (void *each = json_object_iter(model->scalars);
         each && !tower->name && tower->has_variables;
         each = json_object_iter_next(model->scalars, each))
        if (!taken || strcmp(taken, json_object_iter_key(each)) != 0)
            tower->name = json_object_iter_key(each);
}

static ls_status read_graph(ls_tf_model *model, const ls_tf_files *files, ls_error *err)
{
    model->directory = files->directory;
    model->serves = files->saved_model;
    if (!*files->graph.text) return LS_OK;
    LS_TRY(ls_graph_def_read(files->graph.text, &model->graph, err));
    /* With no optimizer to tell them apart, v1 still has its variables in shards, if only one. */
    for (size_t i = 0; i < LS_COUNT(biases); i++) {
        const ls_tf_node *bias = ls_tf_variable_node(model, biases[i]);
        if (bias && !model->optimizers[i].name) model->v2 |= !ls_ends_with(bias->name, "/part_0");
    }
    return LS_OK;
}

ls_status ls_tf_model_open(const char *path, ls_tf_model *model, ls_error *err)
{
    *model = (ls_tf_model){.variables = json_object(),
                           .scalars = json_object(),
                           .optimizers = {{.slots = json_object()}, {.slots = json_object()}},
                           .other_files = json_array(),
                           .notes = json_array()};
    ls_tf_files files;
    LS_TRY(ls_tf_find_files(path, &files, err));
    LS_TRY(ls_bundle_open(files.prefix.text, &model->bundle, err));
    for (size_t i = 0; i < model->bundle.count; i++)
        LS_TRY(sort_tensor(model, i, err));
    for (size_t i = 0; i < 2; i++)
        assign_stateless(model, &model->optimizers[i], model->optimizers[1 - i].name);
    if (ls_tf_value(model, biases[0]) || ls_tf_value(model, biases[1]))
        return read_graph(model, &files, err);
    return ls_fail(err, LS_UNSUPPORTED,
                   "{file:%s} is not from a canned DNN, linear or combined estimator: it has "
                   "neither dnn/logits/bias nor linear/linear_model/bias_weights",
                   files.prefix.text);
}

void ls_tf_model_release(ls_tf_model *model)
{
    ls_bundle_release(&model->bundle);
    ls_graph_def_release(&model->graph);
    json_decref(model->variables);
    json_decref(model->scalars);
    json_decref(model->notes);
    json_decref(model->other_files);
    json_decref(model->imposed);
    for (size_t i = 0; i < 2; i++) {
        json_decref(model->optimizers[i].slots);
        json_decref(model->optimizers[i].settings);
    }
    *model = (ls_tf_model){0};
}

const ls_bundle_tensor *ls_tf_value(const ls_tf_model *model, const char *name)
{
    const json_t *number =
        json_array_get(json_object_get(json_object_get(model->variables, name), ""), 0);
    return number ? &model->bundle.tensors[json_integer_value(number)] : NULL;
}

bool ls_tf_lacks_state(const ls_tf_model *model, const char *name)
{
    return json_object_size(model->optimizers[ls_tf_is_linear(name)].slots) > 0 &&
           json_object_size(json_object_get(model->variables, name)) == 1;
}

const ls_tf_node *ls_tf_variable_node(const ls_tf_model *model, const char *name)
{
    char shard[256];
    (void)snprintf(shard, sizeof shard, "%s/part_0", name);
    int32_t number = ls_dictionary_find(&model->graph.names, ls_text_of(shard));
    if (number < 0) number = ls_dictionary_find(&model->graph.names, ls_text_of(name));
    return number < 0 ? NULL : &model->graph.nodes[number];
}

const ls_tf_node *ls_tf_update_of(const ls_tf_model *model, bool linear)
{
    const ls_tf_node *bias = ls_tf_variable_node(model, biases[linear]);
    return bias ? bias->writer : NULL;
}

const char *ls_tf_plain_name(ls_arena *arena, ls_text name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    char *copy = LS_NEW(arena, char, name.length + 1), *to = copy;
    if (!copy) return "";
    for (const char *from = name.bytes; from < name.bytes + name.length; from++)
        if (((unsigned char)*from & 0xc0) != 0x80)
            *to++ = (char)(strchr(plain, *from) ? *from : '_');
    return copy;
}
