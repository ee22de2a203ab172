/* Lays out an all-reduce's tensors, and cuts them into pieces. */
#include "comm/collective/reduce_plan.h"

#include <stdlib.h>

#include "base/checksum.h"

/* The list that --all-reduce gives. */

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
    return ls_refuse(
        err, "'%.*s' %s; use tree, xring, rechd, pscpu or pscpu/pscpu", LS_QUOTED(name),
        for_gpus ? "sums on GPUs, and this all-reduce runs on CPUs" : "is not an algorithm");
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
        return ls_refuse(err, "'%.*s' is not ALGORITHM[:SHARDS[:LIMIT]]", LS_QUOTED(text));
    LS_TRY(parse_algorithm(fields[0], &entry->algorithm, err));
    if (!ls_parse_count(fields[1], MOST_SHARDS, &entry->shards) || entry->shards < 1)
        return ls_refuse(err, "the shards in '%.*s' must be from 1 to %d", LS_QUOTED(text),
                         MOST_SHARDS);
    entry->limit = SIZE_MAX;
    if (!ls_text_is_word(fields[2], "-1") && !ls_parse_count(fields[2], PTRDIFF_MAX, &entry->limit))
        return ls_refuse(err, "the limit in '%.*s' must be a number of elements, or -1 for none",
                         LS_QUOTED(text));
    return LS_OK;
}

static ls_status parse_list(ls_text rest, ls_reduce_list *list, ls_error *err)
{
    for (list->count = 0; rest.bytes; list->count++) {
        if (list->count == LS_MOST_REDUCE_ENTRIES)
            return ls_refuse(err, "there may be at most %d entries", LS_MOST_REDUCE_ENTRIES);
        const ls_text text = cut(&rest, ',');
        ls_reduce_entry *entry = &list->entries[list->count];
        LS_TRY(parse_entry(text, entry, err));
        if (list->count > 0 && entry->limit <= entry[-1].limit)
            return ls_refuse(err, "no tensor would reach '%.*s'; give the entries rising limits",
                             LS_QUOTED(text));
    }
    if (list->entries[list->count - 1].limit == SIZE_MAX) return LS_OK;
    return ls_refuse(err, "the last entry takes all other tensors, so it must have no limit");
}

/* Reads the text of --all-reduce. NULL means the tree. */
static ls_status reduce_list_parse(const char *text, ls_reduce_list *list, ls_error *err)
{
    const ls_status status = parse_list(ls_text_of(text ? text : "tree"), list, err);
    if (status != LS_OK) ls_error_prefix(err, "--all-reduce");
    return status;
}

ls_status ls_reduce_options_check(const ls_reduce_options *options, bool *fixed_order,
                                  ls_error *err)
{
    ls_reduce_list list;
    LS_TRY(reduce_list_parse(options->algorithms, &list, err));
    /* Shards and packs only regroup values, and the tree sums each value by itself. */
    bool fixed = true;
    for (size_t i = 0; i < list.count; i++)
        fixed &= list.entries[i].algorithm == LS_REDUCE_TREE;
    if (fixed_order) *fixed_order = fixed;
    return LS_OK;
}

/* Below this, a message costs more than its bytes do, so the tree packs tensors unasked. */
enum { PACKED_LINES = (64 << 10) / LS_CACHE_LINE };

/* On one host the window should stay in cache. Between hosts it has to fill the wire. */
enum { NEAR_WINDOW = 4, FAR_WINDOW = 16 };

typedef struct planner {
    ls_all_reduce *reduce;
    const ls_reduce_options *options;
    const size_t *sizes;
    const ls_reduce_entry *entry;
    size_t *tensors, tensor_count; /* those of the entry */
    ls_buffer pieces;
    size_t turn;
    bool out_of_memory;
} planner;

static ls_status list_blocks(ls_all_reduce *reduce, const ls_range *runs, ls_error *err)
{
    const size_t size = reduce->comm->size;
    size_t total = 0, count = 0;
    for (size_t rank = 0; rank < size; rank++) {
        if (runs[rank].count > UINT32_MAX - total ||
            (runs[rank].count && runs[rank].first != total))
            return ls_refuse(
                err, "the grains of rank %zu do not follow those before, or are too many", rank);
        total += runs[rank].count;
    }
    if (total == 0) return ls_refuse(err, "an all-reduce needs a grain");
    reduce->total_grains = total;

    const size_t most = ls_min(total, size * LS_MOST_BLOCKS);
    reduce->firsts = LS_NEW(&reduce->arena, size_t, most);
    reduce->joins = LS_NEW(&reduce->arena, ls_join, most);
    reduce->terms = LS_NEW(&reduce->arena, float *, most);
    reduce->blocks = LS_NEW(&reduce->arena, ls_range, size);
    LS_TRY(ls_arena_check(&reduce->arena, err));
    for (size_t rank = 0; rank < size; rank++) {
        ls_range blocks[LS_MOST_BLOCKS];
        reduce->blocks[rank] = (ls_range){count, ls_aligned_blocks(runs[rank], total, blocks)};
        for (size_t i = 0; i < reduce->blocks[rank].count; i++)
            reduce->firsts[count++] = blocks[i].first;
    }
    return LS_OK;
}

static size_t tensors_needed(const planner *plan, ls_range lines)
{
    size_t needed = 0;
    for (size_t i = 0; i < plan->tensor_count; i++)
        if (plan->reduce->offsets[plan->tensors[i]] < lines.first + lines.count)
            needed = plan->tensors[i] + 1;
    return needed;
}

static void add_shards(planner *plan, ls_range pack)
{
    const ls_algorithm algorithm = plan->entry->algorithm;
    const size_t longest = ls_reduce_piece_lines(algorithm, plan->reduce->comm->size);
    const size_t shards = ls_min(plan->entry->shards, pack.count);
    for (size_t i = 0; i < shards; i++, plan->turn++) {
        const ls_range shard = ls_share(pack.count, shards, i);
        const size_t count = ls_ceil_div(shard.count, longest);
        for (size_t j = 0; j < count; j++) {
            ls_range lines = ls_share(shard.count, count, j);
            lines.first += pack.first + shard.first;
            const ls_reduce_piece piece = {.algorithm = algorithm,
                                           .lines = lines,
                                           .turn = plan->turn,
                                           .tensors = tensors_needed(plan, lines)};
            plan->out_of_memory |= !ls_buffer_append(&plan->pieces, &piece, sizeof piece);
        }
    }
}

/* Whether the entry's tensor `next` goes with those from `first` on. */
static bool joins_pack(const planner *plan, size_t first, size_t next)
{
    const ls_reduce_options *options = plan->options;
    const size_t *tensors = plan->tensors, *offsets = plan->reduce->offsets;
    if (options->small_bytes > 0 && options->small_group > 0) {
        const size_t small = options->small_bytes / sizeof(float);
        return next - first < options->small_group && plan->sizes[tensors[first]] <= small &&
               plan->sizes[tensors[next]] <= small;
    }
    return plan->entry->algorithm == LS_REDUCE_TREE &&
           offsets[tensors[next]] - offsets[tensors[first]] < PACKED_LINES;
}

static void add_packs(planner *plan, size_t start, size_t end)
{
    const size_t packs = ls_min(plan->options->packs, end - start);
    for (size_t i = 0; i < packs; i++) {
        const size_t each = (end - start) / packs, first = start + i * each;
        add_shards(plan, (ls_range){first, i + 1 < packs ? each : end - first});
    }
    for (size_t first = 0, next = 1; packs == 0 && first < plan->tensor_count; next++) {
        const bool more = next < plan->tensor_count;
        if (more && joins_pack(plan, first, next)) continue;
        const size_t stop = more ? plan->reduce->offsets[plan->tensors[next]] : end;
        add_shards(plan, (ls_range){start, stop - start});
        start = stop;
        first = next;
    }
}

static void lay_out_entry(planner *plan, size_t least)
{
    ls_all_reduce *reduce = plan->reduce;
    const size_t start = reduce->lines;
    plan->tensor_count = 0;
    for (size_t i = 0; i < reduce->tensor_count; i++) {
        if (plan->sizes[i] < least || plan->sizes[i] > plan->entry->limit) continue;
        plan->tensors[plan->tensor_count++] = i;
        reduce->offsets[i] = reduce->lines;
        reduce->lines += ls_ceil_div(plan->sizes[i], LS_LINE_FLOATS);
    }
    /* A rank that is alone has one block, whose sum is the total already. */
    if (reduce->comm->size > 1) add_packs(plan, start, reduce->lines);
}

static int by_readiness(const void *first, const void *second)
{
    const ls_reduce_piece *a = first, *b = second;
    if (a->tensors != b->tensors) return a->tensors < b->tensors ? -1 : 1;
    return (a->lines.first > b->lines.first) - (a->lines.first < b->lines.first);
}

static ls_status cut_pieces(ls_all_reduce *reduce, const ls_reduce_options *options,
                            const size_t *sizes, ls_error *err)
{
    ls_reduce_list list;
    LS_TRY(reduce_list_parse(options->algorithms, &list, err));
    for (size_t i = 0; i < reduce->tensor_count; i++) {
        if (sizes[i] > PTRDIFF_MAX / LS_CACHE_LINE - reduce->values) return ls_fail_memory(err);
        reduce->values += sizes[i];
    }
    planner plan = {.reduce = reduce, .options = options, .sizes = sizes};
    plan.tensors = LS_NEW(&reduce->arena, size_t, reduce->tensor_count);
    reduce->offsets = LS_NEW(&reduce->arena, size_t, reduce->tensor_count);
    /* Before the pieces, so that an absurd size fails here and at once. */
    const size_t room = reduce->values + reduce->tensor_count * LS_LINE_FLOATS;
    for (size_t i = 0; i < ls_max(reduce->blocks[reduce->comm->rank].count, 1); i++)
        reduce->arrays[i] = LS_NEW(&reduce->arena, float, ls_max(room, LS_LINE_FLOATS));
    LS_TRY(ls_arena_check(&reduce->arena, err));

    for (size_t i = 0; i < list.count; i++) {
        plan.entry = &list.entries[i];
        lay_out_entry(&plan, i > 0 ? list.entries[i - 1].limit + 1 : 0);
    }
    reduce->piece_count = plan.pieces.size / sizeof(ls_reduce_piece);
    reduce->pieces = LS_NEW(&reduce->arena, ls_reduce_piece, reduce->piece_count);
    if (reduce->pieces && plan.pieces.data) {
        memcpy(reduce->pieces, plan.pieces.data, plan.pieces.size);
        qsort(reduce->pieces, reduce->piece_count, sizeof(ls_reduce_piece), by_readiness);
    }
    ls_buffer_release(&plan.pieces);
    return plan.out_of_memory ? ls_fail_memory(err) : ls_arena_check(&reduce->arena, err);
}

static uint64_t digest_of(const ls_all_reduce *reduce, const size_t *sizes)
{
    const ls_comm *comm = reduce->comm;
    const ls_range last = reduce->blocks[comm->size - 1];
    ls_checksum sum;
    ls_checksum_start(&sum);
    ls_checksum_add(&sum, sizes, reduce->tensor_count * sizeof *sizes);
    ls_checksum_add(&sum, comm->hosts, comm->size * sizeof *comm->hosts);
    ls_checksum_add(&sum, reduce->blocks, comm->size * sizeof *reduce->blocks);
    ls_checksum_add(&sum, reduce->firsts, (last.first + last.count) * sizeof *reduce->firsts);
    for (size_t i = 0; i < reduce->piece_count; i++) {
        const ls_reduce_piece *piece = &reduce->pieces[i];
        const size_t facts[] = {piece->algorithm, piece->lines.first, piece->turn, piece->tensors};
        ls_checksum_add(&sum, facts, sizeof facts);
    }
    return ls_hash(ls_text_of(ls_checksum_finish(&sum).hex));
}

static ls_status make_plan(ls_all_reduce *reduce, const ls_reduce_options *options,
                           const size_t *sizes, const ls_range *runs, ls_error *err)
{
    const ls_comm *comm = reduce->comm;
    LS_TRY(list_blocks(reduce, runs, err));
    LS_TRY(cut_pieces(reduce, options, sizes, err));
    LS_TRY(ls_reduce_write_steps(reduce, err));
    reduce->digest = digest_of(reduce, sizes);
    reduce->window = NEAR_WINDOW;
    for (size_t rank = 0; rank < comm->size; rank++)
        if (comm->hosts[rank] != comm->hosts[0]) reduce->window = FAR_WINDOW;
    const size_t lines = ls_min(reduce->window, reduce->piece_count) * reduce->scratch_lines;
    reduce->scratch = ls_arena_alloc(&reduce->arena, lines, LS_CACHE_LINE);
    return ls_arena_check(&reduce->arena, err);
}

ls_status ls_all_reduce_create(ls_comm *comm, const ls_reduce_options *options, const size_t *sizes,
                               size_t count, const ls_range *runs, ls_all_reduce **out,
                               ls_error *err)
{
    *out = NULL;
    ls_arena arena = {0};
    ls_all_reduce *reduce = LS_NEW(&arena, ls_all_reduce, 1);
    if (!reduce) return ls_fail_memory(err);
    reduce->arena = arena;
    reduce->comm = comm;
    reduce->tensor_count = count;
    const ls_status status = make_plan(reduce, options, sizes, runs, err);
    if (status == LS_OK)
        *out = reduce;
    else
        ls_all_reduce_destroy(reduce);
    return status;
}

void ls_all_reduce_destroy(ls_all_reduce *reduce)
{
    if (!reduce) return;
    ls_arena arena = reduce->arena;
    /* In mid-round the transport still points into it. Failing the communicator now would hide the
     * reason that the caller is about to leave with, so the communicator frees it then. */
    if (reduce->call.comm)
        reduce->call.orphaned = arena;
    else
        ls_arena_release(&arena);
}

float *ls_all_reduce_input(const ls_all_reduce *reduce, size_t tensor, size_t block)
{
    return reduce->arrays[block] + reduce->offsets[tensor] * LS_LINE_FLOATS;
}

float *ls_all_reduce_output(const ls_all_reduce *reduce, size_t tensor)
{
    return ls_all_reduce_input(reduce, tensor, 0);
}
