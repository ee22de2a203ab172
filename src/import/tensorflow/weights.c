/* Matches a graph's variables with those of a canned estimator, and reads them. */
#include <stdio.h>
#include <stdlib.h>

#include "import/tensorflow/model.h"

#define INPUT_LAYER "dnn/input_from_feature_columns/"

typedef struct matching {
    ls_tf_model *model;
    const ls_graph *graph;
    const char **names; /* TensorFlow's, for each of the graph's variables; NULL if it has none */
    json_t *unused;     /* the checkpoint's variables that none has claimed */
    ls_arena *arena;
} matching;

static const char *with_plain_column(ls_arena *arena, const char *name)
{
    const char *scope = ls_tf_is_linear(name) ? "linear/linear_model/" : INPUT_LAYER "input_layer/";
    if (strncmp(name, scope, strlen(scope)) != 0) return name;
    const char *column = name + strlen(scope), *end = strrchr(column, '/');
    if (!end) return name;
    return ls_arena_format(arena, "%s%s%s", scope,
                           ls_tf_plain_name(arena, (ls_text){column, (size_t)(end - column)}), end);
}

static const char *claim(const matching *in, const char *ours)
{
    /* The last two are where v1 keeps a shared table. */
    const char *spellings[] = {
        ours, with_plain_column(in->arena, ours),
        ls_arena_format(in->arena, INPUT_LAYER "%s", ours),
        ls_arena_format(in->arena, INPUT_LAYER "input_layer/%s/embedding_weights", ours)};
    for (size_t i = 0; i < LS_COUNT(spellings); i++)
        if (spellings[i] && ls_tf_value(in->model, spellings[i]) &&
            json_object_del(in->unused, spellings[i]) == 0)
            return spellings[i];
    return NULL;
}

static ls_status match_names(const matching *in, ls_error *err)
{
    const char *lacking = NULL, *prefix = in->model->bundle.prefix;
    for (size_t i = 0; i < ls_graph_variable_count(in->graph); i++) {
        const char *name = ls_graph_variable_at(in->graph, i)->name;
        in->names[i] = claim(in, name);
        if (!in->names[i] && !lacking) lacking = name;
    }
    LS_TRY(ls_arena_check(in->arena, err));
    const size_t extra = json_object_size(in->unused);
    if (!lacking && extra == 0) return LS_OK;
    ls_error_set(err, LS_CONFLICT, "the job does not fit {file:%s}: ", prefix);
    if (lacking)
        ls_error_append(err, "the checkpoint has no variable '%s'%s", lacking,
                        extra > 0 ? ", and " : "");
    if (extra > 0)
        ls_error_append(err, "the job does not use the variable '%s'",
                        json_object_iter_key(json_object_iter(in->unused)));
    if (extra > 1) ls_error_append(err, " and %zu more", extra - 1);
    return LS_CONFLICT;
}

typedef struct shape_text {
    char text[64];
} shape_text;

static shape_text spell_shape(size_t rank, size_t rows, size_t columns)
{
    shape_text shape;
    if (rank == 1)
        (void)snprintf(shape.text, sizeof shape.text, "[%zu]", columns);
    else if (rank == 2)
        (void)snprintf(shape.text, sizeof shape.text, "[%zu, %zu]", rows, columns);
    else
        (void)snprintf(shape.text, sizeof shape.text, "of rank %zu", rank);
    return shape;
}

static ls_status check_shape(const ls_bundle *bundle, const ls_bundle_tensor *tensor,
                             const ls_variable_spec *variable, ls_error *err)
{
    const size_t rank =
        variable->kind == LS_VARIABLE_VECTOR || variable->kind == LS_VARIABLE_STATISTIC ? 1 : 2;
    if (tensor->type != LS_BUNDLE_FLOAT32)
        return ls_fail(err, LS_UNSUPPORTED, "{file:%s}: '%s' is not float32", bundle->prefix,
                       tensor->name);
    if (tensor->rank == rank && tensor->rows == variable->rows &&
        tensor->columns == variable->columns)
        return LS_OK;
    return ls_fail(
        err, LS_CONFLICT,
        "the job does not fit {file:%s}: '%s' is %s in the checkpoint, and %s by the job",
        bundle->prefix, tensor->name, spell_shape(tensor->rank, tensor->rows, tensor->columns).text,
        spell_shape(rank, variable->rows, variable->columns).text);
}

static int compare_pieces(const void *a, const void *b)
{
    const ls_bundle_piece *left = a, *right = b;
    const size_t x = left->rows.first + left->columns.first,
                 y = right->rows.first + right->columns.first;
    return (x > y) - (x < y);
}

/* TensorFlow cuts along one axis, so the pieces must follow each other along one. */
static bool cover(const ls_variable_spec *variable, ls_bundle_piece *pieces, size_t count)
{
    if (count == 0) return false;
    qsort(pieces, count, sizeof *pieces, compare_pieces);
    const bool by_rows = pieces->columns.count == variable->columns;
    size_t next = 0;
    for (const ls_bundle_piece *piece = pieces; piece < pieces + count; piece++) {
        const ls_range along = by_rows ? piece->rows : piece->columns;
        const bool whole = by_rows ? piece->columns.count == variable->columns
                                   : piece->rows.count == variable->rows;
        if (along.count > 0 && (!whole || along.first != next)) return false;
        next += along.count;
    }
    return next == (by_rows ? variable->rows : variable->columns);
}

/* The tensors that hold a part, or NULL if it starts afresh. An average starts as the value. */
static const json_t *tensors_of(const matching *in, size_t index, size_t part)
{
    const ls_variable_spec *variable = ls_graph_variable_at(in->graph, index);
    const json_t *slots = json_object_get(in->model->variables, in->names[index]);
    if (part == 0 || part == variable->serving_part) return json_object_get(slots, "");
    if (!in->model->optimizers[ls_tf_is_linear(variable->name)].keeps_state) return NULL;
    return json_object_get(slots, strrchr(variable->parts[part].name, '/') + 1);
}

static const ls_bundle_tensor *tensor_at(const matching *in, const json_t *numbers, size_t i)
{
    return &in->model->bundle.tensors[json_integer_value(json_array_get(numbers, i))];
}

static ls_status check_part(const matching *in, size_t index, size_t part, ls_error *err)
{
    const ls_variable_spec *variable = ls_graph_variable_at(in->graph, index);
    const json_t *numbers = tensors_of(in, index, part);
    ls_buffer pieces = {0};
    ls_status status = LS_OK;
    for (size_t i = 0; status == LS_OK && i < json_array_size(numbers); i++) {
        const ls_bundle_tensor *tensor = tensor_at(in, numbers, i);
        status = check_shape(&in->model->bundle, tensor, variable, err);
        if (status == LS_OK && !ls_buffer_append(&pieces, tensor->pieces,
                                                 tensor->piece_count * sizeof *tensor->pieces))
            status = ls_fail_memory(err);
    }
    if (status == LS_OK && numbers &&
        !cover(variable, pieces.data, pieces.size / sizeof(ls_bundle_piece)))
        status = ls_fail(err, LS_DAMAGED,
                         "{file:%s.index} is damaged: the slices of '%s' do not fill it",
                         in->model->bundle.prefix, tensor_at(in, numbers, 0)->name);
    ls_buffer_release(&pieces);
    return status;
}

typedef struct filling {
    const ls_variable_buffer *buffer;
    const ls_bundle_piece *piece;
    size_t part, row, column; /* the next value's, within the piece */
} filling;

static void take_values(void *context, const void *bytes, size_t size)
{
    filling *to = context;
    const ls_bundle_piece *piece = to->piece;
    for (const float *value = bytes; size > 0; value++, size -= sizeof *value) {
        *ls_variable_buffer_at(to->buffer, to->part, piece->rows.first + to->row,
                               piece->columns.first + to->column) = *value;
        if (++to->column < piece->columns.count) continue;
        to->column = 0;
        to->row++;
    }
}

static ls_status read_part(const matching *in, const ls_variable_buffer *buffer, size_t part,
                           const json_t *numbers, ls_error *err)
{
    const ls_variable_spec *variable = buffer->variable;
    for (size_t row = 0; !numbers && row < variable->rows; row++)
        for (size_t column = 0; column < variable->columns; column++)
            *ls_variable_buffer_at(buffer, part, row, column) = variable->parts[part].initial;
    for (size_t i = 0; i < json_array_size(numbers); i++) {
        const ls_bundle_tensor *tensor = tensor_at(in, numbers, i);
        for (size_t piece = 0; piece < tensor->piece_count; piece++)
            LS_TRY(ls_bundle_read(
                &in->model->bundle, &tensor->pieces[piece], take_values,
                &(filling){.buffer = buffer, .piece = &tensor->pieces[piece], .part = part}, err));
    }
    return LS_OK;
}

static ls_status read_weights(const matching *in, ls_weights **out, ls_error *err)
{
    const size_t count = ls_graph_variable_count(in->graph);
    LS_TRY(match_names(in, err));
    for (size_t i = 0; i < count; i++)
        for (size_t part = 0; part < ls_graph_variable_at(in->graph, i)->part_count; part++)
            LS_TRY(check_part(in, i, part, err));
    LS_TRY(ls_weights_create(in->graph, 1, NULL, out, err));
    const char *fresh = NULL;
    for (size_t i = 0; i < count; i++) {
        const ls_variable_buffer *buffer = &(*out)->variables[i];
        for (size_t part = 0; part < buffer->variable->part_count; part++) {
            const json_t *numbers = tensors_of(in, i, part);
            if (!numbers && !fresh &&
                in->model->optimizers[ls_tf_is_linear(in->names[i])].keeps_state)
                fresh = buffer->variable->parts[part].name;
            LS_TRY(read_part(in, buffer, part, numbers, err));
        }
    }
    if (fresh)
        ls_tf_note(in->model,
                   "optimizer state that the checkpoint lacks starts afresh, such as '%s'", fresh);
    return LS_OK;
}

ls_status ls_tf_read_weights(ls_tf_model *model, const ls_graph *graph, ls_weights **out,
                             ls_error *err)
{
    *out = NULL;
    ls_arena arena = {0};
    const matching in = {.model = model,
                         .graph = graph,
                         .names = LS_NEW(&arena, const char *, ls_graph_variable_count(graph)),
                         .unused = json_copy(model->variables),
                         .arena = &arena};
    /* Jansson's copy leaves out what it has no memory for. */
    const bool whole =
        in.names && json_object_size(in.unused) == json_object_size(model->variables);
    const ls_status status = whole ? read_weights(&in, out, err) : ls_fail_memory(err);
    json_decref(in.unused);
    ls_arena_release(&arena);
    return status;
}
