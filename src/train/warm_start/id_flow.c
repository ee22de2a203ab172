#include "train/warm_start/id_flow.h"

#include "train/warm_start/copy_matches.h"

typedef struct tracer {
    const ls_network *network;
    ls_axis_map *by_feed;
    ls_remap *by_tensor;
    bool changed;
    ls_arena *arena;
} tracer;

static const ls_feature *namesake(const ls_features *features, const ls_feature *feature)
{
    for (const ls_feature *each = features->list; each < features->list + features->count; each++)
        if (each->tower == feature->tower && each->transform->type == feature->transform->type &&
            strcmp(each->name, feature->name) == 0)
            return each;
    return NULL;
}

static void match_feeds(const tracer *in, const ls_features *old)
{
    const ls_features *features = &in->network->spec->features;
    for (const ls_feature *each = features->list; each < features->list + features->count; each++) {
        const ls_transform *ids = each->transform;
        const ls_feature *before = ids->type == LS_VOCABULARY_COLUMN || ids->type == LS_PAIR_COLUMN
                                       ? namesake(old, each)
                                       : NULL;
        if (!before) continue;
        ls_axis_map *map = &in->by_feed[ls_feed_of(features, ids)];
        if (!map->matches) *map = ls_match_ids(ids, before->transform, in->arena);
        /* Training may not look these up at all. */
        if (each->type == LS_LABEL_MEANS_COLUMN)
            in->by_tensor[in->network->tables[each->table]->number].rows = *map;
    }
}

static void give(tracer *in, ls_axis_map *to, ls_axis_map from)
{
    if (to->matches || !from.matches) return;
    *to = from;
    in->changed = true;
}

static void share(tracer *in, ls_axis_map *one, ls_axis_map *other)
{
    give(in, one, *other);
    give(in, other, *one);
}

/* For an axis that the tensor indexes, if that is a feed with so many ids. */
static void give_ids(tracer *in, ls_axis_map *to, const ls_tensor *ids, size_t count)
{
    const ls_features *features = &in->network->spec->features;
    if (ids->op == LS_OP_IDS && ids->index < features->transform_count &&
        features->transforms[ids->index].id_count == count)
        give(in, to, in->by_feed[ids->index]);
}

static ls_remap *axes_of(const tracer *in, const ls_tensor *tensor)
{
    return &in->by_tensor[tensor->number];
}

static void concatenate(tracer *in, const ls_tensor *whole)
{
    bool any = false;
    for (size_t i = 0; i < whole->operand_count; i++)
        any |= axes_of(in, whole->operands[i])->columns.matches != NULL;
    if (!any || axes_of(in, whole)->columns.matches) return;
    ls_axis_map joined = {.matches = LS_NEW(in->arena, ls_match, whole->columns)};
    ls_match *next = joined.matches;
    for (size_t i = 0; next && i < whole->operand_count; i++) {
        const ls_tensor *part = whole->operands[i];
        const ls_axis_map *own = &axes_of(in, part)->columns;
        for (size_t column = 0; column < part->columns; column++, next++) {
            *next = ls_axis_at(own, column);
            if (next->from != LS_NO_MATCH) next->from += (int32_t)joined.old_count;
        }
        joined.old_count += own->matches ? own->old_count : part->columns;
    }
    give(in, &axes_of(in, whole)->columns, joined);
}

static bool keeps_columns(ls_op op)
{
    return ls_op_is_elementwise(op) || op == LS_OP_DROPOUT || op == LS_OP_SOFTMAX ||
           op == LS_OP_NORMALIZE || op == LS_OP_SUM_ROWS;
}

static void trace(tracer *in, const ls_tensor *tensor)
{
    if (tensor->operand_count == 0) return;
    const ls_tensor *first = tensor->operands[0],
                    *second = tensor->operand_count > 1 ? tensor->operands[1] : NULL;
    ls_axis_map *columns = &axes_of(in, tensor)->columns;
    if (keeps_columns(tensor->op)) {
        for (size_t i = 0; i < tensor->operand_count; i++)
            if (tensor->operands[i]->columns == tensor->columns)
                share(in, columns, &axes_of(in, tensor->operands[i])->columns);
    } else if (tensor->op == LS_OP_CONCAT) {
        concatenate(in, tensor);
    } else if (tensor->op == LS_OP_INDICATOR) {
        give_ids(in, columns, first, tensor->columns);
    } else if (second && tensor->op == LS_OP_MATMUL) {
        give(in, &axes_of(in, second)->rows, axes_of(in, first)->columns);
        share(in, columns, &axes_of(in, second)->columns);
    } else if (second && tensor->op == LS_OP_SOFTMAX_LOSS) {
        give_ids(in, &axes_of(in, first)->columns, second, first->columns);
    } else if (second && ls_is_table(first)) {
        give_ids(in, &axes_of(in, first)->rows, second, first->rows);
    }
}

ls_status ls_id_flow_trace(const ls_network *network, const ls_features *old, ls_arena *arena,
                           ls_id_flow *flow, ls_error *err)
{
    const ls_graph *graph = network->graph;
    tracer in = {.network = network,
                 .by_feed = LS_NEW(arena, ls_axis_map, network->spec->features.transform_count),
                 .by_tensor = LS_NEW(arena, ls_remap, ls_graph_size(graph)),
                 .changed = true,
                 .arena = arena};
    LS_TRY(ls_arena_check(arena, err));
    match_feeds(&in, old);
    /* The gradients come after the loss. What an op learns of its operands takes another round. */
    while (in.changed) {
        in.changed = false;
        for (size_t n = 0; n <= network->outputs[LS_LOSS]->number; n++)
            trace(&in, ls_graph_tensor(graph, n));
    }
    flow->by_tensor = in.by_tensor;
    return ls_arena_check(arena, err);
}

void ls_id_flow_apply(const ls_id_flow *flow, const ls_variable_spec *variable,
                      const ls_tensor_file *file, ls_remap *remap)
{
    const ls_remap *found = &flow->by_tensor[variable->tensor->number];
    const ls_stored_shape stored = ls_stored_shape_of(file, variable->name);
    if (!remap->rows.matches && found->rows.matches && found->rows.old_count == stored.rows)
        remap->rows = found->rows;
    if (!remap->columns.matches && found->columns.matches &&
        found->columns.old_count == stored.columns)
        remap->columns = found->columns;
}
