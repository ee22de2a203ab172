/* Counts what each field holds in all the rows, a column at a time and in bounded memory. */

#include <stdlib.h>

#include "base/os/parallel.h"
#include "data/io/budget.h"
#include "data/schema/schema.h"
#include "data/schema/vocabulary.h"
#include "data/table/convert.h"

/* Beyond either of the first two, counting stops taking new words. All three decide which columns
 * are hashed, so changing them changes the weights. */
enum { MOST_COUNTED = 750000, MOST_COUNTED_BYTES = 24 << 20, LARGEST_VOCABULARY = 1 << 18 };
enum { BYTES_PER_THREAD = 80 << 20 };

typedef struct counting {
    const ls_field *field;
    ls_profile *all;
    ls_split_walk walk;
    size_t trained; /* cells of numbers so far */
    double first_trained, last;
    size_t steps_of_one;
    ls_dictionary words;
    ls_buffer counts; /* of uint32_t, for each of those: how often training has it */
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

/* Gives each of a chunk's words its number among all, or -1 if there is no more room. */
static bool number_words(counting *in, const ls_dictionary *words, int32_t *numbers)
{
    for (size_t i = 0, count = 0; i < ls_dictionary_size(words); i += count) {
        const ls_text *texts = &words->entries[i];
        count = ls_min(ls_dictionary_size(words) - i, LS_DICTIONARY_BATCH);
        size_t bytes = in->words.text_size;
        for (size_t n = 0; n < count; n++)
            bytes += texts[n].length + 1;
        if (!in->all->has_more && in->words.size + count <= MOST_COUNTED &&
            bytes <= MOST_COUNTED_BYTES) {
            if (!ls_dictionary_add_batch(&in->words, texts, count, &numbers[i])) return false;
            continue;
        }
        /* One at a time, so that where it stops does not depend on the chunks. */
        count = 1;
        numbers[i] = ls_dictionary_find(&in->words, *texts);
        if (numbers[i] >= 0) continue;
        in->all->has_more |= in->words.size == MOST_COUNTED ||
                             in->words.text_size + texts->length + 1 > MOST_COUNTED_BYTES;
        if (!in->all->has_more && (numbers[i] = ls_dictionary_add(&in->words, *texts)) < 0)
            return false;
    }
    return ls_buffer_fill(&in->counts, 0, in->words.size * sizeof(uint32_t) - in->counts.size);
}

/* By word from -1, which is missing: how often the chunk's training rows have it. */
static void tally_words(counting *in, const ls_table *chunk, const ls_column *values,
                        uint32_t *tally)
{
    const size_t width = values->width;
    const int32_t *cells = values->cells.data;
    for (size_t cell = 0; cell < chunk->rows * width; cell++)
        tally[cells[cell]]++;
    if (width == 1) in->all->missing += tally[-1];
    for (size_t row = 0; width > 1 && row < chunk->rows; row++) {
        size_t absent = 0;
        while (absent < width && cells[row * width + absent] < 0)
            absent++;
        in->all->missing += absent == width;
    }
    const ls_split *split = in->walk.split;
    const size_t end = ls_held_before(split, chunk->first_row + chunk->rows);
    for (size_t held = ls_held_before(split, chunk->first_row); held < end; held++)
        for (size_t i = 0; i < width; i++)
            tally[cells[(split->held[held] - chunk->first_row) * width + i]]--;
}

static ls_status count_categories(void *context, const ls_table *chunk, const ls_column *values,
                                  ls_error *err)
{
    counting *in = context;
    in->all->width = ls_max(in->all->width, values->width);
    const size_t count = ls_dictionary_size(&values->words);
    int32_t *numbers = calloc(count + 1, sizeof *numbers);
    uint32_t *tally = calloc(count + 1, sizeof *tally);
    const bool whole = numbers && tally && number_words(in, &values->words, numbers);
    if (whole) tally_words(in, chunk, values, tally + 1);
    uint32_t *counts = in->counts.data;
    for (size_t i = 0; whole && i < count; i++)
        if (numbers[i] >= 0)
            counts[numbers[i]] =
                (uint32_t)ls_min((size_t)counts[numbers[i]] + tally[i + 1], UINT32_MAX);
    free(numbers);
    free(tally);
    return whole ? LS_OK : ls_fail_memory(err);
}

/* Rarer words share the unknown slot, which teaches that slot what a new value is like. */
static size_t least_count(const ls_schema *schema, size_t distinct)
{
    const bool many = distinct > 1000 && ls_schema_training_rows(schema) > 5000;
    return many && schema->options->hash_buckets == 0 &&
                   schema->options->numeric_encoding == LS_AUTO_NUMBERS
               ? 5
               : 2;
}

static ls_status choose_vocabulary(const ls_schema *schema, const counting *in, ls_error *err)
{
    ls_profile *all = in->all;
    uint32_t *counts = in->counts.data;
    const size_t words = ls_dictionary_size(&in->words);
    const bool inferred = ls_is_input(in->field) && schema->given.count == 0;
    ls_merged_spellings merged = {.values = words};
    if (inferred && !ls_merge_counts(&in->words, counts, &merged)) return ls_fail_memory(err);
    all->distinct = merged.values;
    all->case_matters = merged.case_matters;
    const size_t least = least_count(schema, all->distinct);
    uint64_t cells = 0, rare = 0;
    size_t repeated = 0;
    for (size_t i = 0; i < words; i++) {
        all->common += counts[i] >= least;
        repeated += counts[i] > 1;
        cells += counts[i];
        /* A word that is only just common enough would not be, without the current row. */
        rare += counts[i] <= least ? counts[i] : 0;
    }
    if (!inferred || all->has_more || all->common > LARGEST_VOCABULARY ||
        schema->options->hash_buckets > 0)
        return LS_OK;
    all->rare_share = (double)rare / (double)ls_max(cells, 1);
    all->vocabulary = ls_list_words(&in->words, counts, least);
    if (!all->vocabulary) return ls_fail_memory(err);
    if (!schema->in_folds || repeated <= LS_FEW_CATEGORIES || in->field->list.separator ||
        all->width > 1)
        return LS_OK;
    all->every_word = ls_list_words(&in->words, counts, 1);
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
    ls_dictionary_release(&in.words);
    ls_buffer_release(&in.counts);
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
    const size_t threads = schema->table.rows < schema->chunks.rows
                               ? ls_reader_threads(&schema->options->budget, BYTES_PER_THREAD)
                               : 1;
    return ls_parallel_for(threads, (ls_range){0, schema->count}, profile_field, schema, err);
}
