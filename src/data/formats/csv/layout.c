/* A wrong choice of header is loud, as the columns that are asked for are then missing. A header
 * read as a row, or a row dropped as a title, would be silent, so those need evidence. */
#include "data/formats/csv/layout.h"

#include <math.h>

#include "data/table/convert.h"
#include "data/values/formatted_numbers.h"

typedef enum header_guess {
    ROW,           /* some cell is like those below it, and nothing shows that it is a header */
    EITHER,        /* nothing shows */
    LIKELY_HEADER, /* but an unusual row would look the same */
    HEADER
} header_guess;

/* What a cell says of the line that it is in. */
typedef enum clue {
    NONE,
    NAME,     /* a word above numbers */
    RARE,     /* it is not among the cells below, which repeat */
    NEW_WORD, /* it is not among them, but new words are common there */
    ECHO,     /* one cell is the same, which may be chance */
    CATEGORY, /* several cells are */
    NUMBER,   /* a number above numbers */
    YEAR,     /* a year above numbers that are not all years */
    CLUE_COUNT
} clue;

/* A cell and the column below it. */
typedef struct cell_place {
    const ls_csv_preview *preview;
    size_t record, field;
} cell_place;

static bool is_missing(ls_text text)
{
    static const ls_table no_spelling_of_its_own;
    double value = 0;
    return ls_cell_number(&no_spelling_of_its_own, text, &value) && isnan(value);
}

static bool is_year(ls_text text)
{
    double value = 0;
    return ls_parse_number(text, &value) && value >= 1900 && value <= 2100 && value == floor(value);
}

/* Dates and times count too, as no name is only digits and punctuation by choice. */
static bool is_figure(ls_text text)
{
    size_t digits = 0, others = 0;
    for (size_t i = 0; i < text.length; i++) {
        digits += text.bytes[i] >= '0' && text.bytes[i] <= '9';
        others += strchr("-/:.+ TZ", text.bytes[i]) != NULL;
    }
    return (digits > 0 && text.bytes[0] != 'T' && text.bytes[0] != 'Z' &&
            digits + others == text.length) ||
           ls_looks_like_number(text);
}

/* A stray word, such as a total's or a unit, does not count against them. */
static bool above_numbers(cell_place at, bool *only_years)
{
    size_t numbers = 0, words = 0;
    *only_years = true;
    for (size_t row = at.record + 1; row < at.preview->count; row++) {
        const ls_text cell = ls_csv_preview_cell(at.preview, row, at.field);
        if (is_figure(cell)) {
            numbers++;
            *only_years = *only_years && is_year(cell);
        } else {
            words += !is_missing(cell);
        }
    }
    return numbers > words && words <= 1 + numbers / 20;
}

static ls_status weigh_word(cell_place at, ls_text word, clue *out, ls_error *err)
{
    ls_dictionary once = {0}, again = {0};
    size_t filled = 0, same = 0;
    bool whole = true;
    for (size_t row = at.record + 1; whole && row < at.preview->count; row++) {
        const ls_text cell = ls_csv_preview_cell(at.preview, row, at.field);
        if (cell.length == 0) continue;
        filled++;
        same += ls_text_equal(cell, word);
        whole = ls_dictionary_add(ls_dictionary_find(&once, cell) < 0 ? &once : &again, cell) >= 0;
    }
    /* The share of words that occur once is the chance that one more row brings a new one. */
    const size_t single = ls_dictionary_size(&once) - ls_dictionary_size(&again);
    *out = same > 1                ? CATEGORY
           : same == 1             ? ECHO
           : filled == 0           ? NONE
           : 20 * single <= filled ? RARE
                                   : NEW_WORD;
    ls_dictionary_release(&once);
    ls_dictionary_release(&again);
    return whole ? LS_OK : ls_fail_memory(err);
}

static ls_status weigh(cell_place at, clue *out, ls_error *err)
{
    const ls_text cell = ls_csv_preview_cell(at.preview, at.record, at.field);
    *out = NONE;
    if (cell.length == 0) return LS_OK;
    bool only_years = false;
    if (!above_numbers(at, &only_years)) return weigh_word(at, cell, out, err);
    if (is_figure(cell))
        *out = is_year(cell) && !only_years ? YEAR : NUMBER;
    else if (!is_missing(cell))
        *out = NAME;
    return LS_OK;
}

/* Whether the cells that are numbers count 0, 1, 2 as pandas does or, beside a name that could be
 * real, rise in even steps. Alone, 1,2,3 is as likely to be a row. */
static bool is_series(const ls_csv_preview *preview, size_t record, bool beside_name)
{
    const size_t width = preview->records[record].count;
    size_t count = 0;
    double last = 0, step = 0;
    bool positions = true, even = true;
    for (size_t i = 0; i < width; i++) {
        const ls_text cell = ls_csv_preview_cell(preview, record, i);
        double value = 0;
        if (!ls_parse_number(cell, &value)) continue;
        if (count == 1) step = value - last;
        positions &= value == (double)count && !memchr(cell.bytes, '.', cell.length);
        even &= count == 0 || (step > 0 && value - last == step);
        last = value;
        count++;
    }
    return (positions && count >= ls_min(width, 2)) || (even && count >= 3 && beside_name);
}

/* How often the same line comes again, as it does where files were joined end to end. */
static size_t count_repeats(const ls_csv_preview *preview, size_t record)
{
    size_t repeats = 0;
    for (size_t row = record + 1; row < preview->count; row++) {
        size_t field = 0;
        while (field < preview->records[record].count &&
               ls_text_equal(ls_csv_preview_cell(preview, row, field),
                             ls_csv_preview_cell(preview, record, field)))
            field++;
        repeats += field == preview->records[record].count;
    }
    return repeats;
}

static ls_status judge_header(const ls_csv_preview *preview, size_t record, header_guess *out,
                              ls_error *err)
{
    const size_t width = preview->records[record].count;
    size_t clues[CLUE_COUNT] = {0};
    for (size_t field = 0; field < width; field++) {
        clue found = NONE;
        LS_TRY(
            weigh((cell_place){.preview = preview, .record = record, .field = field}, &found, err));
        clues[found]++;
    }
    const size_t like_cells = clues[NUMBER] + clues[YEAR] + clues[CATEGORY] + clues[ECHO];
    const bool named =
        clues[NAME] > 0 && (clues[NAME] >= clues[CATEGORY] || count_repeats(preview, record) > 0);
    if (named || clues[RARE] > like_cells)
        *out = HEADER;
    else if (clues[RARE] > clues[CATEGORY])
        *out = LIKELY_HEADER;
    else if (clues[CATEGORY] > 0 || clues[ECHO] == width)
        *out = ROW;
    else
        *out = clues[NUMBER] > 0 && !is_series(preview, record, clues[NEW_WORD] > 0) ? ROW : EITHER;
    return LS_OK;
}

bool ls_is_subheading(const ls_csv_preview *preview, size_t record)
{
    if (record + 2 >= preview->count) return false;
    for (size_t field = 0; field < preview->records[record].used; field++)
        if (is_figure(ls_csv_preview_cell(preview, record, field))) return false;
    size_t above = 0, words = 0;
    for (size_t field = 0; field < preview->width; field++) {
        if (is_missing(ls_csv_preview_cell(preview, record, field))) continue;
        bool only_years = false;
        above += above_numbers((cell_place){.preview = preview, .record = record, .field = field},
                               &only_years);
        words++;
    }
    /* One word may be a mistake in a row, unless the row has nothing else. */
    return above >= 2 || (above == 1 && words == 1 && preview->width > 1);
}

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
    bool whole = add_name(&known->mentioned, options->group) &&
                 add_name(&known->mentioned, options->time) &&
                 add_name(&known->mentioned, options->query);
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
            return ls_refuse(err, "--names needs distinct names, and its name %zu is '%.60s'",
                             i + 1, name);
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
    header_guess guess = ROW;
    if (labelled < end) LS_TRY(judge_header(preview, labelled, &guess, err));
    if (guess == HEADER || (guess != ROW && labelled == full)) {
        *top = labelled;
        return LS_OK;
    }
    if (full == 0 || full == end || has_label(in, 0)) return LS_OK;
    /* A first line with a name or two left blank is still a header. */
    LS_TRY(judge_header(preview, full, &guess, err));
    const bool apart = preview->records[full].line > preview->records[full - 1].next_line;
    if (guess == HEADER || (guess != ROW && apart)) *top = full;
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
    header_guess guess = ROW;
    LS_TRY(judge_header(in->preview, layout->top, &guess, err));
    if (listed)
        layout->has_header = like.most && guess != ROW;
    else
        layout->has_header =
            guess == HEADER || (guess != ROW && !label_is_a_place(in, layout->top));
    layout->uses_header = layout->has_header;
    if (layout->has_header || guess != HEADER) return LS_OK;
    return ls_fail(
        err, LS_BAD_DATA,
        "this looks like a header, but its names are not the ones expected, such as '%.60s'; give "
        "--header to name its columns by their order, or --no-header if it is a row",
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
