#include "data/load/data.h"

#include <stdlib.h>

#include "data/formats/typed_cells.h"
#include "data/io/paths.h"
#include "data/load/totals.h"

ls_data *ls_data_create(void)
{
    return calloc(1, sizeof(ls_data));
}

void ls_data_destroy(ls_data *data)
{
    if (!data) return;
    ls_buffer_release(&data->paths);
    ls_buffer_release(&data->label_paths);
    ls_table_release(&data->memory);
    ls_frame_release(&data->frame);
    free(data);
}

ls_status ls_data_check(const ls_data *data, ls_error *err)
{
    if (!data) return ls_refuse(err, "the data is NULL");
    LS_TRY(ls_error_pass(err, &data->mistake));
    const int sources = (data->paths.size > 0) + (ls_table_column_count(&data->memory) > 0) +
                        !ls_frame_is_empty(&data->frame) + (data->input_fn != NULL);
    if (sources == 1) return LS_OK;
    return ls_refuse(err, "data needs either files or copied columns or a frame or an input_fn, "
                          "and only one of them");
}

void ls_data_set_input_fn(ls_data *data, ls_input_fn *input_fn, void *context)
{
    if (!data) return;
    data->input_fn = input_fn;
    data->input_context = context;
}

void ls_data_set_progress_fn(ls_data *data, ls_progress_fn *progress_fn, void *context)
{
    if (data) data->progress = (ls_progress_hook){.hear = progress_fn, .context = context};
}

static bool may_add(ls_data *data, const char *name)
{
    if (!data || data->mistake.status != LS_OK) return false;
    if (name && *name) return true;
    ls_error_set(&data->mistake, LS_INVALID_ARGUMENT, "a file or a column has an empty name");
    return false;
}

void ls_data_add_files(ls_data *data, const char *path)
{
    if (may_add(data, path))
        (void)ls_expand_path(path, &data->memory.arena, &data->paths, &data->mistake);
}

void ls_data_add_labels(ls_data *data, const char *path)
{
    if (may_add(data, path))
        (void)ls_expand_path(path, &data->memory.arena, &data->label_paths, &data->mistake);
}

void ls_data_add_arrow(ls_data *data, struct ArrowArrayStream *stream)
{
    if (data && data->mistake.status == LS_OK)
        (void)ls_frame_add_stream(&data->frame, NULL, stream, data->progress, &data->mistake);
    if (stream && stream->release) stream->release(stream);
}

/* `problem` is one that the caller has found, or NULL. */
static bool may_add_column(ls_data *data, const char *name, const void *values, size_t rows,
                           size_t width, const char *problem)
{
    if (!ls_is_clean_text(ls_text_of(name))) problem = "has a name that is not UTF-8";
    if ((!values && rows > 0) || width == 0) problem = "has no values";
    if (rows > LS_MOST_ROWS || width > 1 << 24) problem = "is too large";
    if (problem)
        ls_error_set(&data->mistake, LS_INVALID_ARGUMENT, "column '{column:%s}' %s", name, problem);
    return !problem;
}

void ls_data_add_arrow_column(ls_data *data, const char *name, struct ArrowArrayStream *stream)
{
    if (may_add(data, name))
        (void)ls_frame_add_stream(&data->frame, name, stream, data->progress, &data->mistake);
    if (stream && stream->release) stream->release(stream);
}

static const char *judge_type(ls_number_type type)
{
    return (unsigned)type > LS_NUMBER_FLOAT64 ? "has an unknown type" : NULL;
}

void ls_data_borrow_numbers(ls_data *data, const char *name, ls_number_type type,
                            const void *values, size_t rows, size_t width, ptrdiff_t stride)
{
    if (!may_add(data, name) || !may_add_column(data, name, values, rows, width, judge_type(type)))
        return;
    const ls_number_run run = {.rows = {0, rows}, .values = values, .stride = stride};
    (void)ls_frame_add_numbers(&data->frame, name, type, width, run, &data->mistake);
}

void ls_data_borrow_sparse(ls_data *data, const char *name, ls_number_type type, const void *values,
                           const int32_t *positions, size_t count, size_t rows)
{
    static const int32_t none[1];
    const char *problem = count > 0 && !positions ? "has no positions" : judge_type(type);
    for (size_t i = 0; !problem && i < count; i++)
        if (positions[i] <= (i > 0 ? positions[i - 1] : -1) || (size_t)positions[i] >= rows)
            problem = "has positions that do not rise, or that lie outside its rows";
    if (!may_add(data, name) ||
        !may_add_column(data, name, count > 0 ? values : none, rows, 1, problem))
        return;
    const ls_number_run run = {.rows = {0, rows},
                               .values = values,
                               .stride = (ptrdiff_t)ls_number_size(type),
                               .positions = count > 0 ? positions : none,
                               .count = count};
    (void)ls_frame_add_numbers(&data->frame, name, type, 1, run, &data->mistake);
}

static ls_column *add_column(ls_data *data, const char *name, ls_cell_type type, const void *values,
                             size_t rows, size_t width)
{
    if (!may_add(data, name)) return NULL;
    ls_table *table = &data->memory;
    const char *problem = NULL;
    if (ls_table_find_exact(table, name)) problem = "is added twice";
    if (ls_table_column_count(table) > 0 && rows != table->rows)
        problem = "has another count of rows than those before it";
    if (!may_add_column(data, name, values, rows, width, problem)) return NULL;
    table->rows = rows;
    ls_column *column = ls_table_add_column(table, ls_text_of(name), type, width);
    if (column && ls_buffer_reserve(&column->cells, rows * width * ls_cell_size(type)))
        return column;
    (void)ls_fail_memory(&data->mistake);
    return NULL;
}

void ls_data_add_floats(ls_data *data, const char *name, const float *values, size_t rows,
                        size_t width)
{
    ls_column *column = add_column(data, name, LS_CELL_FLOAT, values, rows, width);
    if (column) (void)ls_buffer_append(&column->cells, values, rows * width * sizeof *values);
}

void ls_data_add_doubles(ls_data *data, const char *name, const double *values, size_t rows,
                         size_t width)
{
    ls_column *column = add_column(data, name, LS_CELL_DOUBLE, values, rows, width);
    if (column) (void)ls_buffer_append(&column->cells, values, rows * width * sizeof *values);
}

void ls_data_add_text(ls_data *data, const char *name, const char *const *values, size_t rows,
                      size_t width)
{
    ls_column *column = add_column(data, name, LS_CELL_WORD, values, rows, width);
    const size_t cells = column ? rows * width : 0;
    for (size_t first = 0; first < cells; first += LS_DICTIONARY_BATCH) {
        const size_t count = ls_min(cells - first, LS_DICTIONARY_BATCH);
        ls_text texts[LS_DICTIONARY_BATCH];
        for (size_t i = 0; i < count; i++)
            texts[i] = ls_text_of(values[first + i] ? values[first + i] : "");
        int32_t *words = (int32_t *)column->cells.data + first;
        if (!ls_dictionary_add_batch(&column->words, texts, count, words)) {
            (void)ls_fail_memory(&data->mistake);
            return;
        }
        column->cells.size += count * sizeof *words;
    }
    for (size_t word = 0; column && word < ls_dictionary_size(&column->words); word++) {
        const ls_text text = ls_dictionary_at(&column->words, word);
        if (ls_utf8_valid_length(text.bytes, text.length) == text.length) continue;
        ls_cell_error(&data->memory, column, ls_first_cell_of(column, word), &data->mistake,
                      "the text is not UTF-8");
        return;
    }
}

void ls_data_share_row(ls_data *data, size_t rows)
{
    if (!data || data->mistake.status != LS_OK) return;
    ls_table *table = &data->memory;
    if (table->rows != 1 || rows == 0 || rows > LS_MOST_ROWS) {
        ls_error_set(&data->mistake, LS_INVALID_ARGUMENT,
                     "sharing needs copied columns of one row, and from 1 to %d rows to share it",
                     LS_MOST_ROWS);
        return;
    }
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        ls_column *column = ls_table_column_at(table, i);
        const size_t size = column->cells.size;
        if (!ls_buffer_reserve(&column->cells, (rows - 1) * size)) {
            (void)ls_fail_memory(&data->mistake);
            return;
        }
        for (size_t row = 1; row < rows; row++)
            memcpy((char *)column->cells.data + row * size, column->cells.data, size);
        column->cells.size = rows * size;
        column->shared = true;
    }
    table->rows = rows;
}

ls_status ls_data_read(const ls_data *data, const ls_data_options *options, ls_text_filter filter,
                       ls_table *table, ls_error *err)
{
    LS_TRY(ls_data_check(data, err));
    const char *const *paths = data->paths.data, *const *labels = data->label_paths.data;
    const size_t count = data->paths.size / sizeof *paths;
    if (labels && data->label_paths.size != data->paths.size)
        return ls_refuse(err, "%zu files of labels were given for %zu data files",
                         data->label_paths.size / sizeof *labels, count);
    if (data->input_fn)
        return ls_refuse(err, "an input_fn is only called to train, evaluate or predict");
    if (count > 0) return ls_read_files(paths, labels, count, options, filter, table, err);
    if (!ls_frame_is_empty(&data->frame))
        LS_TRY(ls_frame_read(&data->frame, options, filter, table, err));
    else if (!ls_table_borrow(&data->memory, NULL, table))
        return ls_fail_memory(err);
    if (table->first_row + table->rows > 0) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "the data has no rows");
}

size_t ls_data_known_rows(const ls_data *data)
{
    return data->memory.rows + ls_frame_rows(&data->frame);
}

static bool keeps_all_text(const void *context, const char *column)
{
    (void)context, (void)column;
    return true;
}

ls_status ls_data_hold(const ls_data *data, const ls_data_options *options, ls_data **out,
                       ls_error *err)
{
    *out = ls_data_create();
    if (!*out) return ls_fail_memory(err);
    ls_table *table = &(*out)->memory;
    table->missing = options->missing;
    LS_TRY(ls_data_read(data, options, (ls_text_filter){keeps_all_text}, table, err));
    return ls_check_totals(&(ls_totals_search){options}, table, true, err);
}

bool ls_data_reads_file(const ls_data *data, const char *path)
{
    return data && path &&
           (ls_paths_reach(&data->paths, path) || ls_paths_reach(&data->label_paths, path));
}
