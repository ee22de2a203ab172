#include "data/encode/lookahead.h"

#include "data/schema/date_guess.h"
#include "data/table/lists.h"

/* How the chunks that were ready took a column. */
typedef struct ls_column_history {
    const char *name;      /* NULL before the first of them */
    const char *separator; /* that its text held, which a column of lists would split otherwise */
} history;

static size_t key_count(const ls_lookahead *ahead)
{
    return ls_dictionary_size(&ahead->features->keys);
}

static const char *key_at(const ls_lookahead *ahead, size_t index)
{
    return ls_dictionary_at(&ahead->features->keys, index).bytes;
}

/* The option comes first, then the model's order, and then what the dates themselves show. */
static void note_dates(ls_lookahead *ahead, const ls_transform *transform)
{
    if (transform->date_part == LS_NO_DATE) return;
    if (!ahead->date_orders) {
        ahead->date_orders = LS_NEW(&ahead->arena, ls_date_order, key_count(ahead));
        ahead->searches = LS_NEW(&ahead->arena, ls_date_order_search *, key_count(ahead));
    }
    if (ahead->arena.failed) return;
    ls_date_order *order = &ahead->date_orders[transform->key_number];
    ls_date_order_search **search = &ahead->searches[transform->key_number];
    if (*order != LS_ORDER_UNKNOWN || *search) return;
    *order = ahead->options->date_order;
    if (*order == LS_ORDER_UNKNOWN) *order = transform->date_style.order;
    if (*order == LS_ORDER_UNKNOWN) *search = LS_NEW(&ahead->arena, ls_date_order_search, 1);
}

static ls_status begin(ls_lookahead *ahead, ls_error *err)
{
    ahead->begun = true;
    for (size_t i = 0; i < ahead->features->transform_count; i++) {
        const ls_transform *transform = &ahead->features->transforms[i];
        note_dates(ahead, transform);
        for (size_t child = 0; child < transform->child_count; child++)
            note_dates(ahead, &transform->children[child]);
    }
    return ls_arena_check(&ahead->arena, err);
}

static ls_status follow_dates(ls_lookahead *ahead, ls_table *chunk, bool is_last, bool *ready,
                              ls_error *err)
{
    for (size_t i = 0; ahead->searches && i < key_count(ahead); i++) {
        ls_date_order_search *search = ahead->searches[i];
        ls_column *column = search ? ls_table_find(chunk, key_at(ahead, i)) : NULL;
        if (!column) continue;
        LS_TRY(ls_date_order_add_chunk(search, chunk, column, err));
        if (is_last) LS_TRY(ls_date_order_end_file(search, err));
        ahead->date_orders[i] = search->order;
        *ready &= !ls_date_order_is_open(search);
    }
    return LS_OK;
}

/* A kept column goes by its exact name. NULL if the chunk lacks it. */
static const ls_column *column_at(const ls_lookahead *ahead, const ls_table *chunk, size_t index)
{
    if (index < key_count(ahead)) return ls_table_find(chunk, key_at(ahead, index));
    return ls_table_find_exact(
        chunk, json_string_value(json_array_get(ahead->options->keep, index - key_count(ahead))));
}

static ls_status check_history(const history *before, const ls_table *chunk,
                               const ls_column *column, ls_error *err)
{
    if (before->name && (!column || strcmp(column->name, before->name) != 0))
        return ls_fail_table(chunk, err, LS_BAD_DATA,
                             ": later rows bring a second column like '{column:%s}', whose name "
                             "differs only in case or spacing; spell it one way",
                             before->name);
    if (!before->separator || !column || !column->joined_by) return LS_OK;
    return ls_fail_table(chunk, err, LS_BAD_DATA,
                         ": column '{column:%s}' has lists in later rows, and text with '%s' in "
                         "earlier ones; write them all as lists, or all as text",
                         column->name, before->separator);
}

/* A column that turns out to hold lists is split where its reader joined them, whatever the model
 * says. */
static const char *doubtful_separator(const ls_lookahead *ahead, const ls_table *chunk,
                                      const ls_column *column, const char *own)
{
    const char *joint = ls_list_separator(ahead->options);
    if (column->joined_by || (own && (!*own || strcmp(own, joint) == 0))) return NULL;
    if (own && ls_holds_separator(column, own)) return own;
    return chunk->may_change && ls_holds_separator(column, joint) ? joint : NULL;
}

static ls_status follow_columns(ls_lookahead *ahead, const ls_table *chunk, bool *ready,
                                ls_error *err)
{
    const size_t keys = key_count(ahead), count = keys + json_array_size(ahead->options->keep);
    if (!ahead->histories) ahead->histories = LS_NEW(&ahead->arena, history, keys);
    LS_TRY(ls_arena_check(&ahead->arena, err));
    for (size_t i = 0; i < count; i++) {
        const ls_column *column = column_at(ahead, chunk, i);
        if (i < keys) LS_TRY(check_history(&ahead->histories[i], chunk, column, err));
        *ready &= column || !chunk->may_change;
    }
    return LS_OK;
}

static ls_status note_columns(ls_lookahead *ahead, const ls_table *chunk, bool ready, ls_error *err)
{
    for (size_t i = 0; i < key_count(ahead); i++) {
        const ls_column *column = column_at(ahead, chunk, i);
        history *own = &ahead->histories[i];
        if (!column) continue;
        if (ready && !own->name) own->name = ls_arena_format(&ahead->arena, "%s", column->name);
        if (!own->separator)
            own->separator = doubtful_separator(ahead, chunk, column,
                                                ls_use_at(ahead->features, i)->list.separator);
    }
    return ls_arena_check(&ahead->arena, err);
}

ls_status ls_lookahead_add(ls_lookahead *ahead, ls_table *chunk, bool is_last, bool *ready,
                           ls_error *err)
{
    const bool alone = is_last && !ahead->begun;
    *ready = true;
    if (!ahead->begun) LS_TRY(begin(ahead, err));
    if (!alone) LS_TRY(follow_columns(ahead, chunk, ready, err));
    LS_TRY(follow_dates(ahead, chunk, is_last, ready, err));
    return is_last ? LS_OK : note_columns(ahead, chunk, *ready, err);
}

ls_status ls_lookahead_add_all(ls_lookahead *ahead, const ls_chunks *chunks, ls_error *err)
{
    LS_TRY(begin(ahead, err));
    for (size_t i = 0; ahead->searches && i < key_count(ahead); i++)
        if (ahead->searches[i])
            LS_TRY(ls_find_date_order(chunks, key_at(ahead, i), &ahead->date_orders[i], err));
    return LS_OK;
}

void ls_lookahead_release(ls_lookahead *ahead)
{
    for (size_t i = 0; ahead->searches && i < key_count(ahead); i++)
        if (ahead->searches[i]) ls_arena_release(&ahead->searches[i]->arena);
    ls_arena_release(&ahead->arena);
}
