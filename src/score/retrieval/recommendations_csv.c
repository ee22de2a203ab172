/* Writes recommendations as CSV while they are found. */
#include "base/os/file.h"
#include "score/csv_text.h"
#include "score/figures.h"
#include "score/retrieval/recommending.h"

typedef struct writer {
    ls_csv_target to;
    ls_buffer text;
    bool has_header, failed; /* the second for want of memory */
    size_t guarded;
} writer;

/* NULL when out of memory. */
static char *make_room(writer *out, size_t size)
{
    out->failed |= !ls_buffer_reserve(&out->text, size + 1);
    return out->failed ? NULL : (char *)out->text.data + out->text.size;
}

static void end_cell(writer *out, char *end, char joint)
{
    *end++ = joint;
    out->text.size = (size_t)(end - (char *)out->text.data);
}

static void add_text(writer *out, ls_text text, char joint)
{
    char *to = make_room(out, ls_csv_text_room(text));
    if (to) end_cell(out, ls_write_csv_text(to, text, out->to.options, &out->guarded), joint);
}

static void add_rank(writer *out, size_t rank)
{
    char digits[LS_FIGURES_ROOM], *end = digits + sizeof digits, *first = end;
    for (; rank > 0; rank /= 10)
        *--first = (char)('0' + rank % 10);
    add_text(out, (ls_text){first, (size_t)(end - first)}, ',');
}

static void add_score(writer *out, float score)
{
    char *to = make_room(out, LS_FIGURES_ROOM);
    if (to) end_cell(out, ls_write_float(to, score), '\n');
}

static void add_cells(writer *out, const ls_entities *side, const ls_entity *entity)
{
    for (size_t i = 0; i < json_array_size(side->columns); i++)
        add_text(out, entity->cells[i], ',');
}

static void add_names(writer *out, const ls_entities *side)
{
    for (size_t i = 0; i < json_array_size(side->columns); i++)
        add_text(out, ls_text_of(json_string_value(json_array_get(side->columns, i))), ',');
}

/* The header waits for the first user, so that a mistake in the data leaves no output. */
static ls_status write_picks(void *context, const ls_user_picks *found, ls_error *err)
{
    writer *out = context;
    const ls_entities *users = found->sides[LS_USER_SIDE], *items = found->sides[LS_ITEM_SIDE];
    out->text.size = 0;
    if (!out->has_header) {
        add_names(out, users);
        add_text(out, ls_text_of("rank"), ',');
        add_names(out, items);
        add_text(out, ls_text_of("score"), '\n');
        out->has_header = true;
    }
    for (size_t i = 0; i < found->count; i++) {
        add_cells(out, users, found->user);
        add_rank(out, i + 1);
        add_cells(out, items, ls_entity_at(items, found->picks[i].item));
        add_score(out, found->picks[i].score);
    }
    if (out->failed) return ls_fail_memory(err);
    if (fwrite(out->text.data, 1, out->text.size, out->to.stream) == out->text.size) return LS_OK;
    return ls_system_error(err, "write", out->to.name);
}

ls_status ls_recommend_to_csv(const ls_recommend_request *how, ls_csv_target to, json_t **out,
                              ls_error *err)
{
    writer all = {.to = to};
    ls_entities items = {0};
    ls_status status = ls_recommend_each(how, write_picks, &all, &items, out, err);
    if (status == LS_OK && fflush(to.stream) != 0) status = ls_system_error(err, "write", to.name);
    if (status == LS_OK && all.guarded > 0 &&
        !(*out = ls_json_put(*out, "guarded_cells", ls_json_count(all.guarded))))
        status = ls_fail_memory(err);
    ls_entities_release(&items);
    ls_buffer_release(&all.text);
    return status;
}
