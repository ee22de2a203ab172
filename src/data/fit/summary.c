#include "data/fit/summary.h"

#include <stdlib.h>

#include "base/os/parallel.h"
#include "data/fit/typical.h"
#include "data/io/budget.h"
#include "data/table/convert.h"

enum { BYTES_PER_THREAD = 32 << 20 };

typedef struct summing {
    const ls_field *field;
    double least, greatest;
    size_t missing_rows;
    json_t *typical;
} summing;

const char *ls_missing_word(const ls_field *field)
{
    const char *found = NULL;
    if (field->all.missing > 0 || field->all.width > 1 || field->list.separator) return NULL;
    for (size_t i = 0; i < json_array_size(field->all.vocabulary); i++) {
        const char *word = json_string_value(json_array_get(field->all.vocabulary, i));
        if (!ls_spells_missing(ls_text_of(word))) continue;
        if (found) return NULL;
        found = word;
    }
    return found;
}

static void add_numbers(summing *in, const ls_column *numbers, size_t rows)
{
    for (size_t row = 0; row < rows; row++) {
        bool any = false;
        for (size_t cell = row * numbers->width; cell < (row + 1) * numbers->width; cell++) {
            const double value = ls_number_at(numbers, cell) + 0.0; /* -0 is 0 */
            any |= !isnan(value);
            if (value < in->least) in->least = value;
            if (value > in->greatest) in->greatest = value;
        }
        in->missing_rows += !any;
    }
}

/* A word for missing may have been too rare for the vocabulary, and then it is missing too. */
static void add_words(summing *in, const ls_column *words, size_t rows)
{
    bool any = false;
    for (size_t i = 0; !any && i < ls_dictionary_size(&words->words); i++)
        any = ls_spells_missing(ls_dictionary_at(&words->words, i));
    for (size_t row = 0; any && words->width == 1 && row < rows; row++)
        in->missing_rows += ls_spells_missing(ls_text_at(words, row));
}

static ls_status add_chunk(void *context, const ls_table *chunk, const ls_column *values,
                           ls_error *err)
{
    (void)err;
    (values->type == LS_CELL_WORD ? add_words : add_numbers)(context, values, chunk->rows);
    return LS_OK;
}

typedef struct summaries {
    const ls_schema *schema;
    summing *list; /* by field */
} summaries;

static ls_status summarize(void *context, size_t index, ls_error *err)
{
    const summaries *all = context;
    const ls_field *field = &all->schema->fields[index];
    summing *in = &all->list[index];
    *in = (summing){.field = field,
                    .least = (double)INFINITY,
                    .greatest = -(double)INFINITY,
                    .missing_rows = field->kind == LS_CATEGORICAL ? field->all.missing : 0};
    if (!ls_is_input(field)) return LS_OK;
    LS_TRY(ls_find_typical_values(all->schema, field, &in->typical, err));
    /* Pixels cannot leave their range, and a hashed column is too large to go through again. */
    if (field->values->type == LS_CELL_BYTE ||
        (field->kind == LS_CATEGORICAL && (field->all.has_more || field->list.separator)))
        return LS_OK;
    return ls_visit_field(all->schema, field, add_chunk, in, err);
}

static json_t *describe(const summing *in, size_t rows)
{
    json_t *entry = ls_json_put(json_incref(in->typical), "missing",
                                json_real((double)in->missing_rows / (double)rows));
    if (in->field->all.vocabulary || in->field->all.rare_share > 0)
        entry = ls_json_put(entry, "rare", json_real(in->field->all.rare_share));
    if (in->least > in->greatest) return entry;
    /* Either end of the range has about one row in so many beyond it. */
    entry = ls_json_put(entry, "rare", json_real(2 / ((double)rows + 1)));
    entry = ls_json_put(entry, "least", json_real(in->least));
    return ls_json_put(entry, "greatest", json_real(in->greatest));
}

static int compare_fields(const void *first, const void *second)
{
    return strcmp(((const summing *)first)->field->name, ((const summing *)second)->field->name);
}

ls_status ls_summarize_inputs(const ls_schema *schema, json_t *description, ls_error *err)
{
    summaries all = {schema, calloc(schema->count + 1, sizeof *all.list)};
    if (!all.list) return ls_fail_memory(err);
    const size_t threads = schema->table.rows < schema->chunks.rows
                               ? ls_reader_threads(&schema->options->budget, BYTES_PER_THREAD)
                               : 1;
    const ls_status status =
        ls_parallel_for(threads, (ls_range){0, schema->count}, summarize, &all, err);
    json_t *seen = status == LS_OK ? json_object() : NULL;
    /* The order of a file's columns must not change a checkpoint. */
    if (seen) qsort(all.list, schema->count, sizeof *all.list, compare_fields);
    for (size_t i = 0; seen && i < schema->count; i++)
        if (ls_is_input(all.list[i].field))
            seen = ls_json_put(seen, all.list[i].field->name,
                               describe(&all.list[i], schema->chunks.rows));
    for (size_t i = 0; i < schema->count; i++)
        json_decref(all.list[i].typical);
    free(all.list);
    LS_TRY(status);
    return json_object_set_new(description, "seen", seen) == 0 ? LS_OK : ls_fail_memory(err);
}
