/* Gives predictions as an Arrow record batch. A consumer may move a column out and keep it longer
 * than the rest, so each owns its memory. */
#include <stdlib.h>

#include "base/math/float_mode.h"
#include "base/text/text.h"
#include "score/result_table.h"

/* A schema's or an array's memory is one block, which `private_data` points to. */
static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release) schema->children[i]->release(schema->children[i]);
    free(schema->private_data);
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->release) array->children[i]->release(array->children[i]);
    free(array->private_data);
    array->release = NULL;
}

typedef struct column_block {
    const void *buffers[3];
    _Alignas(16) char values[];
} column_block;

/* Gives zeroed room for its values and then any text, or NULL. */
static void *begin_array(struct ArrowArray *array, size_t rows, size_t size,
                         const size_t *text_size)
{
    column_block *block = calloc(1, sizeof *block + size + (text_size ? *text_size : 0));
    if (!block) return NULL;
    block->buffers[1] = block->values;
    block->buffers[2] = block->values + size;
    *array = (struct ArrowArray){.length = (int64_t)rows,
                                 .n_buffers = text_size ? 3 : 2,
                                 .buffers = block->buffers,
                                 .release = release_array,
                                 .private_data = block};
    return block->values;
}

static double number_of(const char *name)
{
    double value = 0;
    (void)ls_parse_number(ls_text_of(name), &value);
    return value;
}

static const char *format_of_classes(const ls_predictions *head)
{
    const size_t count = ls_predictions_class_count(head);
    bool whole = true, flags = count == 2 && !ls_predictions_have_lists(head);
    for (size_t i = 0; i < count; i++) {
        const char *name = ls_predictions_class_name(head, i);
        whole &= name[strspn(name, "-0123456789")] == '\0';
        flags &= strcmp(name, "true") == 0 || strcmp(name, "false") == 0;
    }
    if (ls_predictions_have_numeric_classes(head)) return whole ? "l" : "g";
    return flags ? "b" : "U";
}

static const char *format_of(const ls_result_column *column)
{
    if (column->kind == LS_RESULT_CLASS) return format_of_classes(column->head);
    if (column->kind == LS_RESULT_KEPT) return "U";
    return column->kind == LS_RESULT_PROBABILITY || column->kind == LS_RESULT_LOGIT ||
                   column->kind == LS_RESULT_NAMED
               ? "f"
               : "g";
}

static bool fill_text(const ls_result_column *column, size_t rows, struct ArrowArray *array)
{
    size_t size = 0;
    for (size_t row = 0; row < rows; row++)
        size += strlen(ls_result_text(column, row));
    int64_t *offsets = begin_array(array, rows, (rows + 1) * sizeof *offsets, &size);
    for (size_t row = 0; offsets && row < rows; row++) {
        const ls_text text = ls_text_of(ls_result_text(column, row));
        memcpy((char *)(offsets + rows + 1) + offsets[row], text.bytes, text.length);
        offsets[row + 1] = offsets[row] + (int64_t)text.length;
    }
    return offsets != NULL;
}

static bool fill(const ls_result_column *column, char format, size_t rows, struct ArrowArray *array)
{
    if (format == 'U') return fill_text(column, rows, array);
    void *values = begin_array(array, rows,
                               format == 'b' ? rows / 8 + 1 : rows * (format == 'f' ? 4 : 8), NULL);
    for (size_t row = 0; values && row < rows; row++) {
        if (format == 'f')
            ((float *)values)[row] = ls_result_float(column, row);
        else if (column->kind != LS_RESULT_CLASS)
            ((double *)values)[row] = ls_result_double(column, row);
        else if (format == 'g')
            ((double *)values)[row] = number_of(ls_result_text(column, row));
        else if (format == 'l')
            ((int64_t *)values)[row] = strtoll(ls_result_text(column, row), NULL, 10);
        else if (*ls_result_text(column, row) == 't')
            ((uint8_t *)values)[row / 8] |= (uint8_t)(1 << row % 8);
    }
    return values != NULL;
}

/* Leaves both fit to be released, whatever happens. */
static bool make_batch(const ls_result_table *table, size_t rows, struct ArrowSchema *schema,
                       struct ArrowArray *batch)
{
    static const void *no_validity[1];
    const size_t count = table->count;
    struct ArrowSchema **fields = calloc(count, sizeof(void *) + sizeof **fields);
    struct ArrowArray **arrays = calloc(count, sizeof(void *) + sizeof **arrays);
    *schema = (struct ArrowSchema){.format = "+s",
                                   .name = "",
                                   .children = fields,
                                   .release = release_schema,
                                   .private_data = fields};
    *batch = (struct ArrowArray){.length = (int64_t)rows,
                                 .n_buffers = 1,
                                 .buffers = no_validity,
                                 .children = arrays,
                                 .release = release_array,
                                 .private_data = arrays};
    if (!fields || !arrays) return false;
    for (size_t i = 0; i < count; i++) {
        const ls_result_column *column = &table->columns[i];
        char *name = strdup(column->name);
        fields[i] = (struct ArrowSchema *)(fields + count) + i;
        arrays[i] = (struct ArrowArray *)(arrays + count) + i;
        *fields[i] = (struct ArrowSchema){.format = format_of(column),
                                          .name = name,
                                          .flags = ARROW_FLAG_NULLABLE,
                                          .release = release_schema,
                                          .private_data = name};
        schema->n_children = batch->n_children = (int64_t)i + 1;
        if (!name || !fill(column, *fields[i]->format, rows, arrays[i])) return false;
    }
    return true;
}

ls_status ls_predictions_to_arrow(const ls_predictions *predictions, unsigned options,
                                  struct ArrowSchema *schema, struct ArrowArray *batch,
                                  ls_error *err)
{
    if (!predictions || !schema || !batch) return ls_fail_null(err, "an argument");
    *schema = (struct ArrowSchema){0};
    *batch = (struct ArrowArray){0};
    const ls_float_mode callers = ls_float_mode_enter();
    ls_result_table table;
    ls_status status = ls_result_table_open(predictions, options, &table, err);
    if (status == LS_OK && !make_batch(&table, ls_predictions_rows(predictions), schema, batch)) {
        release_schema(schema);
        release_array(batch);
        status = ls_fail_memory(err);
    }
    ls_arena_release(&table.arena);
    ls_float_mode_leave(&callers);
    return status;
}
