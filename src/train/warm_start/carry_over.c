#include "train/warm_start/carry_over.h"

#include "train/warm_start/copy_matches.h"
#include "train/warm_start/id_flow.h"

bool ls_ids_have_changed(const ls_features *now, const ls_features *old)
{
    for (size_t i = 0; i < old->count; i++)
        if (!ls_ids_agree(now->list[i].transform, old->list[i].transform)) return true;
    return false;
}

typedef struct carrier {
    const ls_tensor_file *file;
    const ls_weights *weights;
    ls_id_flow ids;
    size_t tensors; /* of the file that are accounted for */
    ls_arena arena;
} carrier;

static ls_status carry_part(const ls_copy *copy, ls_error *err)
{
    if (!json_object_get(copy->file->header, copy->name))
        return ls_fail(err, LS_CONFLICT, "{file:%s} has no tensor '%s'", copy->file->path,
                       copy->name);
    const ls_status status = ls_copy_matches(copy, err);
    if (status == LS_CONFLICT)
        ls_error_append(err, "; if its shape follows a vocabulary, stop those from growing with "
                             "--max-vocabulary 0");
    return status;
}

/* Only small tables are averaged, so one may gain or lose its average. It then starts from the
 * weights that the old model predicts with. */
static ls_status carry_variable(carrier *self, const ls_variable_buffer *buffer, ls_error *err)
{
    const ls_variable_spec *variable = buffer->variable;
    const char *average = ls_arena_format(&self->arena, "%s/" LS_AVERAGE_PART, variable->name);
    if (!average) return ls_fail_memory(err);
    const bool is_averaged = variable->serving_part > 0,
               was_averaged = json_object_get(self->file->header, average) &&
                              !ls_weights_find(self->weights, average);
    ls_remap remap = {.rows = {NULL, variable->rows}, .columns = {NULL, variable->columns}};
    ls_id_flow_apply(&self->ids, variable, self->file, &remap);
    for (size_t part = 0; part < variable->part_count; part++) {
        const bool serves = part == variable->serving_part;
        const ls_copy copy = {.file = self->file,
                              .name = !serves        ? variable->parts[part].name
                                      : was_averaged ? average
                                                     : variable->name,
                              .remap = &remap,
                              .buffer = buffer,
                              .part = part,
                              .starts_new_ids = true,
                              .is_state = part > 0 && !serves};
        LS_TRY(carry_part(&copy, err));
    }
    self->tensors += variable->part_count - is_averaged + was_averaged;
    return LS_OK;
}

static ls_status carry_all(carrier *self, const ls_network *network, const ls_features *old,
                           ls_error *err)
{
    LS_TRY(ls_id_flow_trace(network, old, &self->arena, &self->ids, err));
    for (size_t i = 0; i < self->weights->count; i++)
        LS_TRY(carry_variable(self, &self->weights->variables[i], err));
    const size_t stored = json_object_size(self->file->header) - 1;
    if (stored != self->tensors)
        return ls_fail(err, LS_CONFLICT, "{file:%s} has %zu tensors, and the model %zu",
                       self->file->path, stored, self->tensors);
    return ls_tensor_file_check_unchanged(self->file, err);
}

ls_status ls_carry_over(const ls_network *network, const ls_features *old,
                        const ls_tensor_file *file, const ls_weights *weights, ls_error *err)
{
    carrier self = {.file = file, .weights = weights};
    const ls_status status = carry_all(&self, network, old, err);
    ls_arena_release(&self.arena);
    return status;
}
