/* Counts what each field holds in all the rows, a column at a time and in bounded memory. */

#include "base/os/parallel.h"
#include "data/io/budget.h"
#include "data/schema/schema.h"
#include "data/schema/vocabulary.h"
#include "data/schema/word_counts.h"
#include "data/table/convert.h"

/* A column with more common words is hashed. */
enum { LARGEST_VOCABULARY = 1 << 18 };

typedef struct counting {
    const ls_field *field;
    ls_profile *all;
    ls_split_walk walk;
    size_t trained; /* cells of numbers so far */
    double first_trained, last;
    size_t steps_of_one;
    ls_word_counts counted;
} counting;

/* A counter starts near 0, and may have gaps where rows were taken out. */
static void note_counting(counting *in, const ls_table *chunk, const ls_column *numbers)
{
    enum { LATEST_START = 9 };
    bool *counts = &in->all->counts_rows;
    *counts &= numbers->width == 1;
    for (size_t row = 0; *counts && row < chunk->rows; row++) {
        const double value = ls_number_at(numbers, row);
        *counts =
            value == floor(value) &&
            (chunk->first_row + row > 0 ? value > in->last : value >= 0 && value <= LATEST_START);
        in->steps_of_one += value == in->last + 1;
        in->last = value;
    }
}

static ls_status count_numbers(void *context, const ls_table *chunk, const ls_column *numbers,
                               ls_error *err)
{
    (void)err;
    counting *in = context;
    ls_profile *all = in->all;
    all->width = ls_max(all->width, numbers->width);
    all->missing += ls_count_missing(numbers);
    note_counting(in, chunk, numbers);
    for (size_t row = 0;
         row < chunk->rows && !(all->varies && (all->has_gaps || all->missing == 0)); row++) {
        if (ls_is_held_out(&in->walk, chunk->first_row + row)) continue;
        for (size_t cell = row * numbers->width; cell < (row + 1) * numbers->width; cell++) {
            const double value = ls_number_at(numbers, cell);
            if (in->trained++ == 0) in->first_trained = value;
            *(isnan(value) ? &all->has_gaps : &all->has_values) = true;
            all->varies |= isnan(in->first_trained) ? !isnan(value) : value != in->first_trained;
        }
    }
    return LS_OK;
}

static size_t count_empty_rows(const ls_table *chunk, const ls_column *values)
{
    const size_t width = values->width;
    if (width == 1) return ls_count_missing(values);
    const int32_t *cells = values->cells.data;
    size_t count = 0;
    for (size_t row = 0; row < chunk->rows; row++) {
        size_t absent = 0;
        while (absent < width && cells[row * width + absent] < 0)
            absent++;
        count += absent == width;
    }
    return count;
}

static ls_status count_categories(void *context, const ls_table *chunk, const ls_column *values,
                                  ls_error *err)
{
    counting *in = context;
    in->all->width = ls_max(in->all->width, values->width);
    in->all->missing += count_empty_rows(chunk, values);
    ls_arena arena = {0};
    const uint32_t *tally = ls_tally_words(chunk, values, in->walk.split, &arena);
    const bool whole = tally && ls_word_counts_add(&in->counted, values->words.entries, tally,
                                                   ls_dictionary_size(&values->words));
    ls_arena_release(&arena);
    return whole ? LS_OK : ls_fail_memory(err);
}

/* Rarer words share the unknown slot, which teaches that slot what a new value is like. */
enum { LEAST_COUNT = 2, LEAST_COUNT_IN_LONG_TAIL = 5 };

/* Under Zipf's law, the words that only the lower count admits have 1.6 times the rows of those
 * that come once, and are mostly learnt by heart. With far more they are no tail but the usual
 * case, as users with a few rows a day are, and later runs could not make up for their rows. */
static bool has_long_tail(const uint32_t *counts, size_t words)
{
    uint64_t once = 0, seldom = 0;
    for (size_t i = 0; i < words; i++)
        if (counts[i] < LEAST_COUNT_IN_LONG_TAIL)
            *(counts[i] < LEAST_COUNT ? &once : &seldom) += counts[i];
    return seldom <= 3 * once;
}

/* Label means speak for the words that this leaves out. */
static size_t least_count(const ls_schema *schema, const counting *in)
{
    if (in->all->distinct <= 1000 || ls_schema_training_rows(schema) <= 5000 ||
        schema->options->hash_buckets > 0 || schema->options->numeric_encoding != LS_AUTO_NUMBERS)
        return LEAST_COUNT;
    return schema->wants_label_means ||
                   has_long_tail(in->counted.counts.data, ls_dictionary_size(&in->counted.words))
               ? LEAST_COUNT_IN_LONG_TAIL
               : LEAST_COUNT;
}

static ls_status choose_vocabulary(const ls_schema *schema, const counting *in, ls_error *err)
{
    ls_profile *all = in->all;
    uint32_t *counts = in->counted.counts.data;
    const size_t words = ls_dictionary_size(&in->counted.words);
    const bool inferred = ls_is_input(in->field) && schema->given.count == 0;
    ls_merged_spellings merged = {.values = words};
    if (inferred && !ls_merge_counts(&in->counted.words, counts, &merged))
        return ls_fail_memory(err);
    all->distinct = merged.values;
    all->has_more = in->counted.has_more;
    all->case_matters = merged.case_matters;
    const size_t least = least_count(schema, in);
    uint64_t cells = 0, rare = 0;
    size_t repeated = 0;
    for (size_t i = 0; i < words; i++) {
        all->common += counts[i] >= least;
        repeated += counts[i] > 1;
        cells += counts[i];
        /* A word that is only just common enough would not be, without the current row. */
        rare += counts[i] <= least ? counts[i] : 0;
    }
    if (!inferred || ls_is_free_text(in->field) || all->has_more ||
        all->common > LARGEST_VOCABULARY || schema->options->hash_buckets > 0)
        return LS_OK;
    all->rare_share = (double)rare / (double)ls_max(cells, 1);
    all->vocabulary = ls_list_words(&in->counted.words, counts, least);
    if (!all->vocabulary) return ls_fail_memory(err);
    if (!schema->wants_label_means || repeated <= LS_FEW_CATEGORIES || in->field->list.separator ||
        all->width > 1)
        return LS_OK;
    all->every_word = ls_list_words(&in->counted.words, counts, 1);
    return all->every_word ? LS_OK : ls_fail_memory(err);
}

static ls_status profile_field(void *context, size_t index, ls_error *err)
{
    const ls_schema *schema = context;
    ls_field *field = &schema->fields[index];
    if (field->kind == LS_IGNORED) return LS_OK;
    ls_profile all = {.counts_rows = field->kind == LS_NUMERIC};
    counting in = {.field = field, .all = &all, .walk = {schema->split}};
    ls_status status = ls_visit_field(
        schema, field, field->kind == LS_CATEGORICAL ? count_categories : count_numbers, &in, err);
    if (status == LS_OK && field->kind == LS_CATEGORICAL)
        status = choose_vocabulary(schema, &in, err);
    all.counts_rows &= 5 * in.steps_of_one >= 4 * (schema->chunks.rows - 1);
    field->all = all;
    ls_word_counts_release(&in.counted);
    return status;
}

ls_status ls_schema_infer(ls_schema *schema, const ls_split *split, ls_error *err)
{
    schema->split = split;
    uint32_t *list = LS_NEW(&schema->table.arena, uint32_t, schema->table.rows);
    if (!list) return ls_fail_memory(err);
    schema->training = (ls_rows){.list = list};
    ls_split_walk walk = {split};
    for (uint32_t i = 0; i < schema->table.rows; i++) {
        const ls_sample_row each =
            schema->sample_rows ? schema->sample_rows[i] : (ls_sample_row){i, true};
        if (each.drawn && !ls_is_held_out(&walk, each.row)) list[schema->training.count++] = i;
    }
    if (schema->training.count == 0)
        return ls_refuse(err, "--validation leaves too few rows to train on");
    const size_t threads =
        schema->table.rows < schema->chunks.rows
            ? ls_reader_threads(&schema->options->budget, LS_BYTES_TO_COUNT_WORDS)
            : 1;
    return ls_parallel_for(threads, (ls_range){0, schema->count}, profile_field, schema, err);
}
