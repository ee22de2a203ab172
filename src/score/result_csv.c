/* Writes predictions as CSV while they are scored. Each thread spells its own rows. */
#include "base/os/file.h"
#include "model/quantiles.h"
#include "score/csv_text.h"
#include "score/figures.h"
#include "score/result_table.h"

typedef struct writer {
    ls_csv_target to;
    const ls_heads *heads;
    ls_predictions *shape; /* NULL before the first chunk */
    ls_result_table table;
    ls_buffer header; /* until it is written */
    const ls_column **kept;
    const ls_explaining *explained;
    atomic_size_t guarded;
} writer;

/* Some lines on their way. Between cells, the text has room for a row of numbers. */
typedef struct lines {
    const writer *writer;
    ls_buffer text, list;
    size_t guarded;
    double quantiles[LS_MOST_QUANTILES]; /* of the row and head in hand */
} lines;

static size_t room_for_numbers(const writer *out)
{
    return (out->table.count + 1) * LS_FIGURES_ROOM;
}

static bool add_text(lines *out, ls_text text)
{
    if (!ls_buffer_reserve(&out->text, ls_csv_text_room(text) + room_for_numbers(out->writer)))
        return false;
    char *to = (char *)out->text.data + out->text.size;
    to = ls_write_csv_text(to, text, out->writer->to.options, &out->guarded);
    out->text.size = (size_t)(to - (char *)out->text.data);
    return true;
}

static bool add_class(lines *out, const ls_head *head, const float *logits)
{
    if (head->task != LS_MULTILABEL)
        return add_text(out, ls_dictionary_at(&head->classes,
                                              ls_most_likely_class(logits, head->logits.count)));
    return ls_list_likely_classes(head, logits, &out->list) &&
           add_text(out, (ls_text){out->list.data, out->list.size});
}

/* Nine figures bring back any float. A quantity around a large offset is more than a float, and
 * needs seventeen. */
static bool add_number(lines *out, double value)
{
    char *to = (char *)out->text.data + out->text.size;
    to = value == (double)(float)value ? ls_write_float(to, (float)value)
                                       : ls_write_double(to, value);
    out->text.size = (size_t)(to - (char *)out->text.data);
    return true;
}

static bool add_cell(lines *out, const ls_result_column *column, const ls_scored *block, size_t row)
{
    ls_spelling room;
    if (column->kind == LS_RESULT_KEPT)
        return add_text(
            out, ls_kept_text(out->writer->kept[column->index], block->rows.first + row, &room));
    if (column->kind == LS_RESULT_EXPLANATION)
        return add_number(
            out, ls_explanation_at(out->writer->explained, block->rows.first + row)[column->index]);
    if (column->kind == LS_RESULT_NAMED)
        return add_number(out, (double)ls_scored_at(block, column->output, row)[column->index]);
    const ls_head *head = &out->writer->heads->list[column->head_number];
    const float *logits = ls_scored_at(block, LS_LOGITS, row) + head->logits.first,
                *values = ls_scored_at(block, LS_VALUES, row) + head->values.first;
    if (column->kind == LS_RESULT_CLASS) return add_class(out, head, logits);
    if (column->kind == LS_RESULT_QUANTILE) {
        if (column->index == 0) ls_quantiles_of(head, logits, out->quantiles);
        return add_number(out, out->quantiles[column->index]);
    }
    const float rounded = (column->kind == LS_RESULT_LOGIT ? logits : values)[column->index];
    return add_number(out, column->kind == LS_RESULT_QUANTITY
                               ? ls_head_precise_value(head, rounded, logits[column->index])
                               : (double)rounded);
}

static void end_cell(lines *out, size_t column)
{
    ((char *)out->text.data)[out->text.size++] = column + 1 < out->writer->table.count ? ',' : '\n';
}

static ls_status spell_block(void *context, const ls_scored *block, ls_error *err)
{
    writer *all = context;
    lines out = {.writer = all, .text = *block->text};
    bool whole = true;
    for (size_t row = 0; whole && all->to.stream && row < block->rows.count; row++) {
        whole = ls_buffer_reserve(&out.text, room_for_numbers(all));
        for (size_t i = 0; whole && i < all->table.count; i++) {
            whole = add_cell(&out, &all->table.columns[i], block, row);
            end_cell(&out, i);
        }
    }
    *block->text = out.text;
    ls_buffer_release(&out.list);
    if (out.guarded > 0) all->guarded += out.guarded;
    return whole ? LS_OK : ls_fail_memory(err);
}

static ls_status begin_chunk(void *context, const ls_predicted_chunk *chunk, ls_error *err)
{
    writer *all = context;
    all->kept = chunk->kept;
    all->explained = chunk->explained;
    if (all->shape) return LS_OK;
    LS_TRY(ls_predictions_without_rows(chunk, &all->shape, err));
    LS_TRY(ls_result_table_open(all->shape, all->to.options, &all->table, err));
    lines out = {.writer = all};
    bool whole = true;
    for (size_t i = 0; whole && all->to.stream && i < all->table.count; i++) {
        whole = add_text(&out, ls_text_of(all->table.columns[i].name));
        if (whole) end_cell(&out, i);
    }
    all->header = out.text;
    all->guarded += out.guarded;
    return whole ? LS_OK : ls_fail_memory(err);
}

static bool put(FILE *stream, const ls_buffer *text)
{
    return text->size == 0 || fwrite(text->data, 1, text->size, stream) == text->size;
}

/* The header waits for the first rows, so that a mistake in those leaves no output. */
static ls_status write_text(void *context, const ls_buffer *text, ls_error *err)
{
    writer *all = context;
    if (!put(all->to.stream, &all->header) || !put(all->to.stream, text))
        return ls_system_error(err, "write", all->to.name);
    all->header.size = 0;
    return LS_OK;
}

/* Whoever reads a pipe should not have to wait for the next chunk. */
static ls_status end_chunk(void *context, ls_error *err)
{
    const writer *all = context;
    if (!all->to.stream || fflush(all->to.stream) == 0) return LS_OK;
    return ls_system_error(err, "write", all->to.name);
}

ls_status ls_predict_to_csv(ls_scorer scorer, const ls_data *data, ls_csv_target to, json_t **out,
                            ls_error *err)
{
    writer all = {.to = to, .heads = &scorer.spec->heads};
    const ls_prediction_sink sink = {
        .begin = begin_chunk,
        .end = end_chunk,
        .taker = {.take = spell_block, .emit = write_text, .context = &all}};
    ls_prediction_summary summary = {0};
    const ls_status status = ls_predict_chunks(scorer, data, sink, &summary, err);
    *out = status == LS_OK ? ls_prediction_summary_report(&summary) : NULL;
    if (all.guarded > 0) *out = ls_json_put(*out, "guarded_cells", ls_json_count(all.guarded));
    ls_arena_release(&summary.arena);
    ls_arena_release(&all.table.arena);
    ls_buffer_release(&all.header);
    ls_predictions_destroy(all.shape);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}
