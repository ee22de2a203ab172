#include "score/result_table.h"

/* A lone value goes by the word alone, and several by their classes or their numbers. */
static void add_group(ls_result_table *table, const ls_predictions *head, ls_result_kind kind,
                      const char *word, size_t count)
{
    const char *head_name = ls_predictions_head_name(head);
    for (size_t i = 0; i < count; i++) {
        const char *name = word, *class = ls_predictions_class_name(head, i);
        if (count > 1)
            name = class ? ls_arena_format(&table->arena, "%s_%s", word, class)
                         : ls_arena_format(&table->arena, "%s_%zu", word, i);
        if (name && head_name) name = ls_arena_format(&table->arena, "%s/%s", name, head_name);
        table->columns[table->count++] =
            (ls_result_column){.name = name, .kind = kind, .head = head, .index = i};
    }
}

static void add_quantiles(ls_result_table *table, const ls_predictions *head)
{
    const char *head_name = ls_predictions_head_name(head);
    for (size_t i = 0; i < ls_predictions_quantile_count(head); i++) {
        char level[LS_NUMBER_TEXT_SIZE];
        ls_format_number(ls_predictions_quantile_level(head, i), level);
        table->columns[table->count++] = (ls_result_column){
            .name = ls_arena_format(&table->arena, "quantile_%s%s%s", level, head_name ? "/" : "",
                                    head_name ? head_name : ""),
            .kind = LS_RESULT_QUANTILE,
            .head = head,
            .index = i};
    }
}

/* Several outputs go by their classes or their numbers, after a slash as a head does. */
static void add_explanation(ls_result_table *table, const ls_predictions *head, size_t output)
{
    ls_arena *arena = &table->arena;
    const char *head_name = ls_predictions_head_name(head),
               *class = ls_predictions_class_name(head, output), *ending = "";
    if (ls_predictions_explained_count(head) > 1)
        ending =
            class ? ls_arena_format(arena, "/%s", class) : ls_arena_format(arena, "/%zu", output);
    if (ending && head_name) ending = ls_arena_format(arena, "%s/%s", ending, head_name);
    for (size_t i = 0; ending && i <= ls_predictions_input_count(head); i++)
        table->columns[table->count++] = (ls_result_column){
            .name = i == 0 ? ls_arena_format(arena, "baseline%s", ending)
                           : ls_arena_format(arena, "contribution_%s%s",
                                             ls_predictions_input_name(head, i - 1), ending),
            .kind = LS_RESULT_EXPLANATION,
            .head = head,
            .index = ls_predictions_baseline_place(head, output) + i};
}

static size_t count_named(const ls_predictions *predictions)
{
    size_t count = 0, width = 0;
    for (size_t i = LS_FIRST_NAMED; ls_predictions_output_at(predictions, i, &width); i++)
        count += width;
    return count;
}

static ls_status add_named(ls_result_table *table, const ls_predictions *predictions, ls_error *err)
{
    const size_t first = table->count;
    const char *name = NULL;
    for (size_t n = LS_FIRST_NAMED, width = 0;
         (name = ls_predictions_output_at(predictions, n, &width)); n++)
        for (size_t i = 0; i < width; i++)
            table->columns[table->count++] = (ls_result_column){
                .name = width > 1 ? ls_arena_format(&table->arena, "output_%s_%zu", name, i)
                                  : ls_arena_format(&table->arena, "output_%s", name),
                .kind = LS_RESULT_NAMED,
                .head = predictions,
                .output = n,
                .index = i};
    LS_TRY(ls_arena_check(&table->arena, err));
    /* As "a_0" would with a wide "a". */
    const ls_result_column *end = table->columns + table->count;
    for (const ls_result_column *one = table->columns + first; one < end; one++)
        for (const ls_result_column *other = table->columns + first; one->index == 0 && other < end;
             other++)
            if (other != one && strcmp(one->name, other->name) == 0)
                return ls_refuse(err, "two of the model's outputs give a column '{column:%s}'",
                                 one->name);
    return LS_OK;
}

static ls_status check_kept_names(const ls_result_table *table, size_t kept, ls_error *err)
{
    for (size_t i = 0; i < kept; i++)
        for (size_t later = i + 1; later < table->count; later++)
            if (strcmp(table->columns[i].name, table->columns[later].name) == 0)
                return ls_refuse(err,
                                 "--keep would give the output two columns named '{column:%s}'; "
                                 "leave it out, or rename it in the data",
                                 table->columns[i].name);
    return LS_OK;
}

ls_status ls_result_table_open(const ls_predictions *predictions, unsigned options,
                               ls_result_table *table, ls_error *err)
{
    *table = (ls_result_table){0};
    const size_t kept = ls_predictions_kept_count(predictions);
    size_t most = kept + count_named(predictions);
    const ls_predictions *head = NULL;
    for (size_t i = 0; (head = ls_predictions_head(predictions, i)); i++)
        most += 1 + ls_predictions_value_count(head) + ls_predictions_logit_count(head) +
                ls_predictions_quantile_count(head) +
                ls_predictions_explained_count(head) * (1 + ls_predictions_input_count(head));
    table->columns = LS_NEW(&table->arena, ls_result_column, most);
    LS_TRY(ls_arena_check(&table->arena, err));
    for (size_t i = 0; i < kept; i++)
        table->columns[table->count++] =
            (ls_result_column){.name = ls_predictions_kept_name(predictions, i),
                               .kind = LS_RESULT_KEPT,
                               .head = predictions,
                               .index = i};
    for (size_t i = 0; (head = ls_predictions_head(predictions, i)); i++) {
        const size_t classes = ls_predictions_class_count(head), first = table->count;
        if (classes > 0)
            add_group(table, head, LS_RESULT_CLASS, "prediction", 1);
        else
            add_group(table, head, LS_RESULT_QUANTITY, "prediction",
                      ls_predictions_value_count(head));
        add_quantiles(table, head);
        add_group(table, head, LS_RESULT_PROBABILITY, "probability", classes);
        if (options & LS_WITH_LOGITS)
            add_group(table, head, LS_RESULT_LOGIT, "logit", ls_predictions_logit_count(head));
        for (size_t n = 0; n < ls_predictions_explained_count(head); n++)
            add_explanation(table, head, n);
        for (size_t n = first; n < table->count; n++)
            table->columns[n].head_number = i;
    }
    LS_TRY(add_named(table, predictions, err));
    return check_kept_names(table, kept, err);
}

bool ls_list_likely_classes(const ls_head *head, const float *logits, ls_buffer *text)
{
    const char *separator = head->separator ? head->separator : "|";
    text->size = 0;
    bool whole = ls_buffer_reserve(text, 1);
    for (size_t i = 0; whole && i < head->logits.count; i++) {
        const ls_text name = ls_dictionary_at(&head->classes, i);
        if (logits[i] > 0)
            whole = ls_buffer_append(text, separator, text->size > 0 ? strlen(separator) : 0) &&
                    ls_buffer_append(text, name.bytes, name.length);
    }
    return whole;
}

const char *ls_result_text(const ls_result_column *column, size_t row)
{
    return column->kind == LS_RESULT_KEPT ? ls_predictions_kept(column->head, row, column->index)
                                          : ls_predictions_class(column->head, row);
}

float ls_result_float(const ls_result_column *column, size_t row)
{
    if (column->kind == LS_RESULT_NAMED)
        return ls_predictions_output_row(column->head, column->output, row)[column->index];
    return (column->kind == LS_RESULT_LOGIT ? ls_predictions_logits : ls_predictions_values)(
        column->head, row)[column->index];
}

double ls_result_double(const ls_result_column *column, size_t row)
{
    return (column->kind == LS_RESULT_QUANTITY ? ls_predictions_quantities
            : column->kind == LS_RESULT_QUANTILE
                ? ls_predictions_quantiles
                : ls_predictions_explanation)(column->head, row)[column->index];
}
