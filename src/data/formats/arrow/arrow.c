#include "data/formats/arrow/arrow.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "data/formats/arrow/types.h"
#include "data/table/borrowed_numbers.h"
#include "data/table/table.h"

/* A column is values, which may be numbers into a dictionary, and may be grouped in lists. */
typedef struct ls_arrow_field {
    ls_column *column; /* NULL for one without a name that earlier files lack */
    ls_arrow_type list, index, value;
    bool readable, has_lists, has_dictionary;
} field;

#define refuse(reader, err, ...) \
    ls_fail_in((reader)->maker.table, (reader)->name, err, LS_BAD_DATA, __VA_ARGS__)

/* False if there is no way to read it. */
static bool describe(const struct ArrowSchema *schema, field *out)
{
    out->list = ls_arrow_type_of(schema->format);
    out->has_lists = out->list.kind >= LS_ARROW_LIST && out->list.kind != LS_ARROW_STRUCT;
    if (out->has_lists)
        schema = schema->n_children == 1 && schema->children ? *schema->children : NULL;
    if (!schema) return false;
    out->index = ls_arrow_type_of(schema->format);
    out->has_dictionary = schema->dictionary != NULL;
    if (out->has_dictionary) {
        if (out->index.kind != LS_ARROW_SIGNED && out->index.kind != LS_ARROW_UNSIGNED)
            return false;
        schema = schema->dictionary;
    }
    out->value = ls_arrow_type_of(schema->format);
    return !schema->dictionary && out->value.kind != LS_ARROW_UNKNOWN &&
           out->value.kind < LS_ARROW_LIST;
}

static ls_text name_of(const struct ArrowSchema *schema)
{
    return ls_text_trim(ls_text_of(schema->name ? schema->name : ""));
}

static bool has_name(const struct ArrowSchema *batch, const char *name)
{
    for (int64_t i = 0; i < batch->n_children; i++)
        if (ls_text_equal(name_of(batch->children[i]), ls_text_of(name))) return true;
    return false;
}

/* Adds the name of a field to the reader's. A blank one is made up, as in a CSV header. */
static ls_status add_name(ls_arrow_reader *in, const struct ArrowSchema *batch, size_t index,
                          ls_error *err)
{
    ls_text name = in->hints ? ls_text_trim(ls_text_of(in->hints[index].name))
                             : name_of(batch->children[index]);
    char invented[48];
    if (name.length == 0) {
        (void)snprintf(invented, sizeof invented, "c%zu", index);
        for (size_t n = 1; has_name(batch, invented); n++)
            (void)snprintf(invented, sizeof invented, "c%zu_%zu", index, n);
        name = ls_text_of(invented);
    }
    if (!ls_is_clean_text(name))
        return refuse(in, err, ": the name of column %zu is not UTF-8", index + 1);
    const int32_t earlier = ls_dictionary_add(&in->names, name);
    if (earlier < 0) return ls_fail_memory(err);
    if ((size_t)earlier == index) return LS_OK;
    return refuse(in, err, ": columns %d and %zu are both named '{column:%.*s}'", earlier + 1,
                  index + 1, LS_QUOTED(name));
}

/* Names that differ only in case or spacing match, as they do between CSV files. */
static ls_status match_column(ls_arrow_reader *in, const char *name, ls_column **out, ls_error *err)
{
    const ls_table *table = in->maker.table;
    *out = ls_table_find(table, name);
    if (!*out || ls_dictionary_find(&in->matched, ls_text_of((*out)->name)) >= 0)
        return refuse(in, err, " has a column '{column:%s}', which %s lacks", name,
                      ls_table_name(table));
    return ls_dictionary_add(&in->matched, ls_text_of((*out)->name)) < 0 ? ls_fail_memory(err)
                                                                         : LS_OK;
}

/* The second is what pandas calls each level of an index that has no name. */
static bool is_unnamed(const ls_arrow_reader *in, const struct ArrowSchema *schema, size_t index)
{
    const ls_text name =
        in->hints ? ls_text_trim(ls_text_of(in->hints[index].name)) : name_of(schema);
    return name.length == 0 ||
           fnmatch("__index_level_+([0-9])__", ls_dictionary_at(&in->names, index).bytes,
                   FNM_EXTMATCH) == 0;
}

static ls_status add_field(ls_arrow_reader *in, const struct ArrowSchema *schema, size_t index,
                           bool first, ls_error *err)
{
    ls_table *table = in->maker.table;
    field *own = &in->fields[index];
    const ls_text name = ls_dictionary_at(&in->names, index);
    if (first) {
        if (ls_table_find_exact(table, name.bytes))
            return refuse(in, err, ": two columns are named '{column:%s}'", name.bytes);
        own->column = ls_table_add_column(table, name, LS_CELL_WORD, 1);
        if (!own->column) return ls_fail_memory(err);
        own->column->unnamed = is_unnamed(in, schema, index);
    } else if (is_unnamed(in, schema, index) && !ls_table_find(table, name.bytes)) {
        return LS_OK;
    } else {
        LS_TRY(match_column(in, name.bytes, &own->column, err));
    }
    own->readable = describe(schema, own);
    own->column->nominal |= schema->dictionary && !(schema->flags & ARROW_FLAG_DICTIONARY_ORDERED);
    if (!own->readable)
        own->column->unreadable = "its type is not a number, text, a time or a list of those";
    const ls_arrow_hint hint = in->hints ? in->hints[index] : (ls_arrow_hint){0};
    if (hint.unreadable) own->column->unreadable = hint.unreadable;
    if (hint.duration && own->value.kind == LS_ARROW_SIGNED && own->value.size == 8)
        own->value = ls_arrow_type_of(hint.duration);
    if (hint.is_timedelta && own->value.kind == LS_ARROW_TIME) own->value.kind = LS_ARROW_DURATION;
    return LS_OK;
}

static ls_status check_schema(const ls_arrow_reader *in, const struct ArrowSchema *schema,
                              ls_error *err)
{
    bool sound = ls_arrow_type_of(schema->format).kind == LS_ARROW_STRUCT &&
                 schema->n_children > 0 && schema->children;
    if (sound && schema->n_children > LS_MOST_COLUMNS)
        return refuse(in, err, ": more than %d columns", LS_MOST_COLUMNS);
    for (int64_t i = 0; sound && i < schema->n_children; i++)
        sound = schema->children[i] != NULL;
    if (sound) return LS_OK;
    return refuse(in, err, " is not a table: its schema must be a struct of columns");
}

ls_status ls_arrow_open(ls_arrow_reader *reader, const struct ArrowSchema *schema, ls_error *err)
{
    const ls_table *table = reader->maker.table;
    const bool first = reader->adds_columns || ls_table_column_count(table) == 0;
    LS_TRY(check_schema(reader, schema, err));
    reader->field_count = (size_t)schema->n_children;
    reader->fields = calloc(reader->field_count, sizeof(field));
    if (!reader->fields) return ls_fail_memory(err);
    for (size_t i = 0; i < reader->field_count; i++) {
        LS_TRY(add_name(reader, schema, i, err));
        LS_TRY(add_field(reader, schema->children[i], i, first, err));
    }
    for (size_t i = 0; !first && i < ls_table_column_count(table); i++) {
        const char *name = ls_table_column_at(table, i)->name;
        if (!ls_table_column_at(table, i)->unnamed &&
            ls_dictionary_find(&reader->matched, ls_text_of(name)) < 0)
            return refuse(reader, err, " has no column '{column:%s}', which %s has", name,
                          ls_table_name(table));
    }
    return LS_OK;
}

void ls_arrow_close(ls_arrow_reader *reader)
{
    ls_cell_maker_release(&reader->maker);
    ls_dictionary_release(&reader->names);
    ls_dictionary_release(&reader->matched);
    free(reader->fields);
    reader->fields = NULL;
}

static bool is_sound(const field *own, const struct ArrowArray *array)
{
    if (own->has_lists) {
        if (!ls_arrow_is_sound(own->list, array)) return false;
        array = array->children[0];
    }
    if (!own->has_dictionary) return ls_arrow_is_sound(own->value, array);
    return ls_arrow_is_sound(own->index, array) && ls_arrow_is_sound(own->value, array->dictionary);
}

static bool value_at(const field *own, const struct ArrowArray *array, size_t index,
                     ls_spelling *room, ls_typed_value *out)
{
    *out = ls_no_value();
    if (own->has_dictionary) {
        ls_typed_value key;
        if (ls_arrow_is_null(own->index, array, index)) return true;
        if (!ls_arrow_value(own->index, array, index, room, &key) || key.text.bytes ||
            key.number < 0 || key.number >= (double)array->dictionary->length)
            return false;
        array = array->dictionary;
        index = (size_t)key.number;
    }
    return ls_arrow_is_null(own->value, array, index) ||
           ls_arrow_value(own->value, array, index, room, out);
}

static ls_status refuse_offset(const ls_cell_maker *maker, const ls_column *column, ls_error *err)
{
    return ls_fail_cell(maker->table, column, ls_cells_made(column), err,
                        "the Arrow array has an offset or an index that is out of range");
}

static ls_status read_cell(ls_cell_maker *maker, const field *own, const struct ArrowArray *array,
                           size_t index, ls_error *err)
{
    ls_spelling room;
    ls_typed_value value;
    if (!own->has_lists) {
        if (!value_at(own, array, index, &room, &value))
            return refuse_offset(maker, own->column, err);
        return ls_put_value(maker, own->column, value, err);
    }
    ls_range items = {0};
    if (!ls_arrow_is_null(own->list, array, index) &&
        !ls_arrow_items(own->list, array, index, &items))
        return refuse_offset(maker, own->column, err);
    for (size_t i = 0; i < items.count; i++) {
        if (!value_at(own, array->children[0], items.first + i, &room, &value))
            return refuse_offset(maker, own->column, err);
        LS_TRY(ls_put_item(maker, value, err));
    }
    return ls_put_list(maker, own->column, err);
}

ls_status ls_arrow_check(const ls_arrow_reader *reader, const struct ArrowArray *batch,
                         ls_error *err)
{
    if (!ls_arrow_is_sound((ls_arrow_type){.kind = LS_ARROW_STRUCT}, batch) ||
        (size_t)batch->n_children != reader->field_count)
        return refuse(reader, err, ": a batch does not have the %zu columns of its schema",
                      reader->field_count);
    if ((size_t)batch->length > LS_MOST_ROWS - reader->maker.table->rows)
        return refuse(reader, err, ": more than %d rows", LS_MOST_ROWS);
    for (size_t i = 0; i < reader->field_count; i++) {
        const field *own = &reader->fields[i];
        const struct ArrowArray *array = batch->children[i];
        if (own->readable &&
            (!is_sound(own, array) || array->length - batch->offset < batch->length))
            return refuse(
                reader, err,
                ", column '{column:%s}': the Arrow array does not fit its type or its batch",
                own->column->name);
    }
    return LS_OK;
}

static bool holds_text(const field *own)
{
    const ls_arrow_kind kind = own->value.kind;
    return own->readable && !own->has_lists && own->column->type == LS_CELL_WORD &&
           (kind == LS_ARROW_BYTES || kind == LS_ARROW_BYTES_VIEW || kind == LS_ARROW_BOOLEAN);
}

static ls_status read_texts(ls_cell_maker *maker, const field *own, const struct ArrowArray *array,
                            ls_range rows, ls_error *err)
{
    ls_text texts[LS_DICTIONARY_BATCH];
    for (size_t done = 0, count = 0; done < rows.count; done += count) {
        const size_t most = ls_min(rows.count - done, LS_COUNT(texts));
        ls_spelling room;
        ls_typed_value value;
        for (count = 0;
             count < most && value_at(own, array, rows.first + done + count, &room, &value);)
            texts[count++] = value.text;
        LS_TRY(ls_put_texts(maker, own->column, texts, count, err));
        if (count < most) return refuse_offset(maker, own->column, err);
    }
    return LS_OK;
}

/* Most keys have come before, and then their text need not be looked at again. */
static ls_status read_keys(ls_cell_maker *maker, const field *own, const struct ArrowArray *array,
                           ls_range rows, ls_error *err)
{
    enum { MOST_RECENT = 2048 };
    struct {
        int64_t key;
        int32_t word;
    } recent[MOST_RECENT];
    const size_t places = (size_t)1 << ls_ceil_log2(ls_min(
                              ls_min((size_t)array->dictionary->length, rows.count), MOST_RECENT));
    memset(recent, 0xff, places * sizeof *recent);
    ls_buffer *cells = &own->column->cells;
    for (size_t row = rows.first; row < rows.first + rows.count; row++) {
        const int64_t key = ls_arrow_key(own->index, array, row);
        const size_t place = (size_t)key & (places - 1);
        if (key >= 0 && recent[place].key == key) {
            if (!ls_buffer_append(cells, &recent[place].word, sizeof(int32_t)))
                return ls_fail_memory(err);
            continue;
        }
        LS_TRY(read_texts(maker, own, array, (ls_range){row, 1}, err));
        recent[place].key = key;
        recent[place].word = ls_word_at(own->column, ls_cells_made(own->column) - 1);
    }
    return LS_OK;
}

static ls_status read_cells(ls_cell_maker *maker, const field *own, const struct ArrowArray *batch,
                            const struct ArrowArray *array, ls_range rows, ls_error *err)
{
    if (holds_text(own) && (batch->null_count == 0 || !batch->buffers[0]))
        return (own->has_dictionary ? read_keys : read_texts)(
            maker, own, array, (ls_range){(size_t)batch->offset + rows.first, rows.count}, err);
    for (size_t row = rows.first; row < rows.first + rows.count; row++)
        LS_TRY(!own->readable ||
                       ls_arrow_is_null((ls_arrow_type){.kind = LS_ARROW_STRUCT}, batch, row)
                   ? ls_put_value(maker, own->column, ls_no_value(), err)
                   : read_cell(maker, own, array, (size_t)batch->offset + row, err));
    return LS_OK;
}

ls_arrow_work ls_arrow_work_of(const ls_arrow_reader *reader, size_t index)
{
    const field *own = &reader->fields[index];
    return !own->column || own->column->source ? LS_ARROW_NO_WORK
           : own->has_lists                    ? LS_ARROW_WORK_ALONE
                                               : LS_ARROW_WORK_ANYWHERE;
}

ls_status ls_arrow_read_field(const ls_arrow_reader *reader, const struct ArrowArray *batch,
                              size_t index, ls_range rows, ls_error *err)
{
    if (ls_arrow_work_of(reader, index) == LS_ARROW_NO_WORK) return LS_OK;
    ls_cell_maker maker = {.table = reader->maker.table,
                           .filter = reader->maker.filter,
                           .separator = reader->maker.separator};
    const ls_status status =
        read_cells(&maker, &reader->fields[index], batch, batch->children[index], rows, err);
    ls_cell_maker_release(&maker);
    return status;
}

ls_status ls_arrow_read(ls_arrow_reader *reader, const struct ArrowArray *batch, ls_error *err)
{
    ls_table *table = reader->maker.table;
    if (ls_table_is_full(table)) LS_TRY(ls_table_pass_on(table, err));
    LS_TRY(ls_arrow_check(reader, batch, err));
    for (size_t i = 0; i < reader->field_count; i++)
        LS_TRY(ls_arrow_read_field(reader, batch, i, (ls_range){0, (size_t)batch->length}, err));
    table->rows += (size_t)batch->length;
    /* A column without a name need not be in every file. */
    for (size_t i = 0; i < ls_table_column_count(table); i++)
        LS_TRY(ls_put_missing(&reader->maker, ls_table_column_at(table, i), err));
    return LS_OK;
}

static bool holds_plain_numbers(const field *own, ls_number_type *out)
{
    const ls_arrow_type type = own->value;
    if (!own->readable || own->has_lists || own->has_dictionary) return false;
    if (type.kind == LS_ARROW_FLOAT) {
        *out = type.size == 4 ? LS_NUMBER_FLOAT32 : LS_NUMBER_FLOAT64;
        return type.size > 2;
    }
    if (type.kind != LS_ARROW_SIGNED && type.kind != LS_ARROW_UNSIGNED) return false;
    *out =
        (type.kind == LS_ARROW_SIGNED ? LS_NUMBER_INT8 : LS_NUMBER_UINT8) + ls_ceil_log2(type.size);
    return true;
}

ls_status ls_arrow_borrow_numbers(ls_arrow_reader *reader, const struct ArrowArray *batches,
                                  size_t count, ls_error *err)
{
    for (size_t n = 0; n < count; n++)
        if (batches[n].null_count != 0 && batches[n].buffers[0]) return LS_OK;
    ls_arena *arena = &reader->maker.table->arena;
    for (size_t i = 0; i < reader->field_count; i++) {
        ls_borrowed_numbers numbers = {.width = 1};
        if (!holds_plain_numbers(&reader->fields[i], &numbers.type)) continue;
        const size_t size = ls_number_size(numbers.type);
        ls_number_run *runs = LS_NEW(arena, ls_number_run, count);
        ls_borrowed_numbers *source = LS_NEW(arena, ls_borrowed_numbers, 1);
        LS_TRY(ls_arena_check(arena, err));
        numbers.runs = runs;
        for (size_t n = 0, row = 0; n < count; row += (size_t)batches[n++].length) {
            if (batches[n].length == 0) continue;
            const struct ArrowArray *array = batches[n].children[i];
            const size_t first = (size_t)(batches[n].offset + array->offset);
            runs[numbers.run_count++] =
                (ls_number_run){.rows = {row, (size_t)batches[n].length},
                                .values = (const char *)array->buffers[1] + first * size,
                                .stride = (ptrdiff_t)size,
                                .validity = array->null_count != 0 ? array->buffers[0] : NULL,
                                .first_bit = first};
        }
        if (!ls_borrowed_numbers_fit(&numbers)) continue;
        *source = numbers;
        reader->fields[i].column->source = source;
        reader->fields[i].column->type = LS_CELL_DOUBLE;
    }
    return LS_OK;
}
