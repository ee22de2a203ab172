/* A wrong choice of header is loud, as the columns that are asked for are then missing. A header
 * read as a row, or a row dropped as a title, would be silent, so those need evidence. */
#include "data/formats/csv/layout.h"

#include "data/columns/targets.h"
#include "data/formats/csv/header.h"

enum { MOST_TITLE_LINES = 100 };

static bool add_name(ls_table *names, const char *name)
{
    return !name || ls_table_find_exact(names, name) ||
           ls_table_add_column(names, ls_text_of(name), LS_CELL_WORD, 1);
}

static bool add_mentioned(const ls_data_options *options, ls_known_names *known)
{
    const json_t *targets = options->targets, *const lists[] = {
                                                  options->ignore, options->categorical,
                                                  options->numeric, options->text, options->keep};
    bool whole =
        add_name(&known->mentioned, options->group) && add_name(&known->mentioned, options->time);
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *target = json_array_get(targets, i);
        whole &= add_name(&known->labels, ls_json_text(target, "label"));
        whole &= add_name(&known->mentioned, ls_json_text(target, "label"));
        whole &= add_name(&known->mentioned, ls_json_text(target, "weight"));
    }
    for (size_t i = 0; i < LS_COUNT(lists); i++)
        for (size_t n = 0; n < json_array_size(lists[i]); n++)
            whole &= add_name(&known->mentioned, json_string_value(json_array_get(lists[i], n)));
    json_t *inputs = options->inputs;
    for (void *each = json_object_iter(inputs); each; each = json_object_iter_next(inputs, each))
        whole &= add_name(&known->mentioned, json_object_iter_key(each));
    return whole;
}

ls_status ls_know_names(const ls_data_options *options, const ls_table *table,
                        ls_known_names *known, ls_error *err)
{
    bool whole = add_mentioned(options, known);
    const json_t *names = options->names;
    for (size_t i = 0; whole && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!*name || ls_table_find_exact(&known->listed, name))
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "--names needs distinct names, and its name %zu is '%.60s'", i + 1,
                           name);
        whole = add_name(&known->listed, name);
    }
    for (size_t i = 0; !names && table->headerless && i < ls_table_column_count(table); i++)
        whole &= add_name(&known->listed, ls_table_column_at(table, i)->name);
    return whole ? LS_OK : ls_fail_memory(err);
}

void ls_known_names_release(ls_known_names *known)
{
    ls_table_release(&known->listed);
    ls_table_release(&known->mentioned);
    ls_table_release(&known->labels);
}

typedef struct search {
    const ls_csv_preview *preview;
    const ls_known_names *known;
    size_t used;   /* the table's columns, without empty ones at the end */
    size_t margin; /* the empty ones at its left */
} search;

static bool has_label(const search *in, size_t record)
{
    for (size_t field = 0; field < in->preview->records[record].used; field++)
        if (ls_table_like(&in->known->labels, ls_csv_preview_cell(in->preview, record, field)))
            return true;
    return false;
}

static bool is_comment(const search *in, size_t record)
{
    const char *lead = in->preview->records[record].lead;
    return lead[0] != in->preview->scanner.dialect.delimiter &&
           (lead[0] == '#' || lead[0] == '%' || lead[0] == '|' || memcmp(lead, "//", 2) == 0 ||
            memcmp(lead, "``", 2) == 0);
}

/* The first name may be blank, as pandas leaves it. */
static bool names_every_column(const search *in, size_t record)
{
    const ls_record *line = &in->preview->records[record];
    const size_t unnamed =
        in->margin + (ls_csv_preview_cell(in->preview, record, in->margin).length == 0);
    return !line->faulty && line->filled + unnamed >= in->used && line->used <= in->preview->width;
}

/* From the later rows, which no title reaches. */
static size_t count_used(const ls_csv_preview *preview)
{
    size_t used = 1;
    for (size_t row = preview->count / 2; row < preview->count; row++)
        if (preview->records[row].count == preview->width)
            used = ls_max(used, preview->records[row].used);
    return used;
}

/* A sheet's table may start in any column. */
static size_t count_margin(const ls_csv_preview *preview)
{
    size_t margin = preview->width - 1;
    for (size_t row = preview->count / 2; row < preview->count; row++)
        for (size_t field = 0; field < margin; field++)
            if (ls_csv_preview_cell(preview, row, field).length > 0) margin = field;
    return margin;
}

/* Sets `*top` to a header that stands below titles, notes or the names of groups, if one does. */
static ls_status look_below_titles(const search *in, size_t *top, ls_error *err)
{
    const ls_csv_preview *preview = in->preview;
    const size_t end = ls_min(preview->count - 1, MOST_TITLE_LINES);
    size_t full = 0, labelled = 0;
    while (full < end && (is_comment(in, full) || !names_every_column(in, full)))
        full++;
    while (labelled < end &&
           !(has_label(in, labelled) && preview->records[labelled].count >= in->used))
        labelled++;
    if (labelled == 0) return LS_OK;
    ls_header_guess guess = LS_ROW;
    if (labelled < end) LS_TRY(ls_judge_header(preview, labelled, &guess, err));
    if (guess == LS_HEADER || (guess != LS_ROW && labelled == full)) {
        *top = labelled;
        return LS_OK;
    }
    if (full == 0 || full == end || has_label(in, 0)) return LS_OK;
    /* A first line with a name or two left blank is still a header. */
    LS_TRY(ls_judge_header(preview, full, &guess, err));
    const bool apart = preview->records[full].line > preview->records[full - 1].next_line;
    if (guess == LS_HEADER || (guess != LS_ROW && apart)) *top = full;
    return LS_OK;
}

static size_t skip_comments(const search *in)
{
    size_t top = 0;
    while (top + 1 < in->preview->count && is_comment(in, top) && in->preview->width > 1 &&
           in->preview->records[top].count != in->preview->width)
        top++;
    return top;
}

/* How a line compares with the listed names. */
typedef struct likeness {
    bool all, most;
    bool in_place; /* it could be renamed by position without moving any of them */
} likeness;

static likeness compare_with_listed(const search *in, size_t record)
{
    const ls_table *listed = &in->known->listed;
    const ls_record *line = &in->preview->records[record];
    const size_t count = ls_table_column_count(listed);
    size_t matches = 0, moved = 0;
    for (size_t field = 0; count > 0 && field < line->used; field++) {
        const ls_column *like =
            ls_table_like(listed, ls_csv_preview_cell(in->preview, record, field));
        matches += like != NULL;
        moved += like && (field >= count || like != ls_table_column_at(listed, field));
    }
    return (likeness){.all = matches > 0 && matches == line->filled,
                      .most = matches > 0 && 2 * matches >= ls_min(line->filled, count),
                      .in_place = moved == 0 && (matches == 0 || line->used == count)};
}

/* A label such as c14 that the line lacks says that the user sees no header. */
static bool label_is_a_place(const search *in, size_t record)
{
    if (ls_table_column_count(&in->known->labels) == 0 || has_label(in, record)) return false;
    const char *label = ls_table_column_at(&in->known->labels, 0)->name;
    return label[0] == 'c' && label[1] && label[1 + strspn(label + 1, "0123456789")] == '\0';
}

static ls_status choose(const search *in, const ls_data_options *options, ls_layout *layout,
                        ls_error *err)
{
    const bool listed = ls_table_column_count(&in->known->listed) > 0;
    const likeness like = compare_with_listed(in, layout->top);
    if (like.all || options->header.given) {
        layout->has_header = like.all || options->header.value;
        layout->uses_header = layout->has_header && (!listed || like.all || !like.in_place);
        return LS_OK;
    }
    ls_header_guess guess = LS_ROW;
    LS_TRY(ls_judge_header(in->preview, layout->top, &guess, err));
    if (listed)
        layout->has_header = like.most && guess != LS_ROW;
    else
        layout->has_header =
            guess == LS_HEADER || (guess != LS_ROW && !label_is_a_place(in, layout->top));
    layout->uses_header = layout->has_header;
    if (layout->has_header || guess != LS_HEADER) return LS_OK;
    return ls_fail(
        err, LS_BAD_DATA,
        "this looks like a header, but its names are not the ones expected, such as "
        "'%.60s'; give --header to name its columns by their order, or --no-header if it is a row",
        ls_table_column_at(&in->known->listed, 0)->name);
}

static ls_status find(const ls_csv_preview *preview, const ls_data_options *options,
                      const ls_known_names *known, ls_layout *layout, ls_error *err)
{
    const search in = {.preview = preview,
                       .known = known,
                       .used = count_used(preview),
                       .margin = count_margin(preview)};
    const bool headerless = options->header.given && !options->header.value;
    *layout = (ls_layout){0};
    if (!options->skip_lines.given) {
        layout->top = skip_comments(&in);
        if (!headerless) LS_TRY(look_below_titles(&in, &layout->top, err));
    }
    return choose(&in, options, layout, err);
}

ls_status ls_find_layout(const ls_csv_preview *preview, const ls_data_options *options,
                         const ls_known_names *known, ls_layout *layout, ls_error *err)
{
    LS_TRY(find(preview, options, known, layout, err));
    if (ls_table_column_count(&known->labels) == 0) return LS_OK;
    ls_layout plain;
    ls_error why;
    const ls_status status =
        find(preview, options, &(ls_known_names){.listed = known->listed}, &plain, &why);
    if (status == LS_OUT_OF_MEMORY) return ls_error_pass(err, &why);
    layout->heeds_label =
        status != LS_OK || plain.top != layout->top || plain.has_header != layout->has_header;
    return LS_OK;
}
