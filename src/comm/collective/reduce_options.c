/* The list that --all-reduce gives. */
#include "base/text/text.h"
#include "comm/collective/reduce_plan.h"

enum { MOST_SHARDS = 1024, MOST_FIELDS = 3 };

static const struct {
    const char *name;
    ls_algorithm algorithm;
} algorithms[] = {{"tree", LS_REDUCE_TREE},    {"xring", LS_REDUCE_RING},
                  {"ring", LS_REDUCE_RING},    {"rechd", LS_REDUCE_HALVING},
                  {"pscpu", LS_REDUCE_ON_ONE}, {"pscpu/pscpu", LS_REDUCE_TWO_LEVEL}};

static ls_status parse_algorithm(ls_text name, ls_algorithm *out, ls_error *err)
{
    for (size_t i = 0; i < LS_COUNT(algorithms); i++) {
        *out = algorithms[i].algorithm;
        if (ls_text_is_word(name, algorithms[i].name)) return LS_OK;
    }
    const bool for_gpus =
        memmem(name.bytes, name.length, "nccl", 4) || memmem(name.bytes, name.length, "psgpu", 5);
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "'%.*s' %s; use tree, xring, rechd, pscpu or pscpu/pscpu", LS_QUOTED(name),
                   for_gpus ? "sums on GPUs, and this all-reduce runs on CPUs"
                            : "is not an algorithm");
}

/* Takes what comes before the next separator. The rest has no bytes once there is none. */
static ls_text cut(ls_text *rest, char separator)
{
    const char *end = memchr(rest->bytes, separator, rest->length);
    const ls_text field = {rest->bytes, end ? (size_t)(end - rest->bytes) : rest->length};
    *rest = end ? (ls_text){end + 1, rest->length - field.length - 1} : (ls_text){0};
    return ls_text_trim(field);
}

static ls_status parse_entry(ls_text text, ls_reduce_entry *entry, ls_error *err)
{
    ls_text fields[MOST_FIELDS] = {{0}, {"1", 1}, {"-1", 2}}, rest = text;
    for (size_t i = 0; i < MOST_FIELDS && rest.bytes; i++)
        fields[i] = cut(&rest, ':');
    if (rest.bytes || fields[0].length == 0)
        return ls_fail(err, LS_INVALID_ARGUMENT, "'%.*s' is not ALGORITHM[:SHARDS[:LIMIT]]",
                       LS_QUOTED(text));
    LS_TRY(parse_algorithm(fields[0], &entry->algorithm, err));
    if (!ls_parse_count(fields[1], MOST_SHARDS, &entry->shards) || entry->shards < 1)
        return ls_fail(err, LS_INVALID_ARGUMENT, "the shards in '%.*s' must be from 1 to %d",
                       LS_QUOTED(text), MOST_SHARDS);
    entry->limit = SIZE_MAX;
    if (!ls_text_is_word(fields[2], "-1") && !ls_parse_count(fields[2], PTRDIFF_MAX, &entry->limit))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "the limit in '%.*s' must be a number of elements, or -1 for none",
                       LS_QUOTED(text));
    return LS_OK;
}

static ls_status parse_list(ls_text rest, ls_reduce_list *list, ls_error *err)
{
    for (list->count = 0; rest.bytes; list->count++) {
        if (list->count == LS_MOST_REDUCE_ENTRIES)
            return ls_fail(err, LS_INVALID_ARGUMENT, "there may be at most %d entries",
                           LS_MOST_REDUCE_ENTRIES);
        const ls_text text = cut(&rest, ',');
        ls_reduce_entry *entry = &list->entries[list->count];
        LS_TRY(parse_entry(text, entry, err));
        if (list->count > 0 && entry->limit <= entry[-1].limit)
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "no tensor would reach '%.*s'; give the entries rising limits",
                           LS_QUOTED(text));
    }
    if (list->entries[list->count - 1].limit == SIZE_MAX) return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "the last entry takes all other tensors, so it must have no limit");
}

ls_status ls_reduce_list_parse(const char *text, ls_reduce_list *list, ls_error *err)
{
    const ls_status status = parse_list(ls_text_of(text ? text : "tree"), list, err);
    if (status != LS_OK) ls_error_prefix(err, "--all-reduce");
    return status;
}

ls_status ls_reduce_options_check(const ls_reduce_options *options, bool *fixed_order,
                                  ls_error *err)
{
    ls_reduce_list list;
    LS_TRY(ls_reduce_list_parse(options->algorithms, &list, err));
    /* Shards and packs only regroup values, and the tree sums each value by itself. */
    bool fixed = true;
    for (size_t i = 0; i < list.count; i++)
        fixed &= list.entries[i].algorithm == LS_REDUCE_TREE;
    if (fixed_order) *fixed_order = fixed;
    return LS_OK;
}
