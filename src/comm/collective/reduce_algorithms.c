/* The algorithms, each as the steps that one rank takes for one piece. In all of them a value's
 * total is worked out once and then copied, so every rank gets the same bits. */
#include "comm/collective/reduce_plan.h"

/* How the sums of aligned blocks join into the total. */

/* A strip of each waiting subtree stays in the L1 cache until it is joined. */
enum { STRIP_LINES = 64 };

size_t ls_aligned_blocks(ls_range run, size_t total, ls_range blocks[LS_MOST_BLOCKS])
{
    const size_t end = ls_min(run.first + run.count, total);
    size_t count = 0;
    for (size_t first = run.first; first < end && count < LS_MOST_BLOCKS;) {
        size_t size = 1;
        while (first % (2 * size) == 0 && first + size < end &&
               ls_min(first + 2 * size, total) <= end)
            size *= 2;
        blocks[count] = (ls_range){first, ls_min(size, end - first)};
        first += blocks[count++].count;
    }
    return count;
}

/* Neighbours meet at the highest bit in which their first grains differ, so a subtree waits until a
 * later pair meets higher. A lone child is never added to anything. */
void ls_tree_joins(const size_t *firsts, size_t count, ls_join *joins)
{
    size_t waiting[LS_MOST_BLOCKS], join_levels[LS_MOST_BLOCKS], depth = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t join_level = i + 1 < count ? firsts[i] ^ firsts[i + 1] : SIZE_MAX;
        size_t subtree = i;
        while (depth > 0 && join_levels[depth - 1] < join_level) {
            *joins++ = (ls_join){.left = waiting[--depth], .right = subtree};
            subtree = waiting[depth];
        }
        waiting[depth] = subtree;
        join_levels[depth++] = join_level;
    }
}

/* An addition rounds alike at any width, so the choice below cannot change a bit. */
#define ADD_VECTORS(bytes)                                                                  \
    typedef float vector __attribute__((vector_size(bytes), may_alias));                    \
    enum { EACH = LS_CACHE_LINE / (bytes) };                                                \
    const vector *a = (const vector *)left, *b = (const vector *)right;                     \
    for (size_t at = 0; at < lines * EACH; at += EACH) {                                    \
        _Pragma("GCC unroll 4") for (size_t i = at; i < at + EACH; i++)((vector *)sum)[i] = \
            a[i] + b[i];                                                                    \
    }

#ifdef __x86_64__
__attribute__((target("avx"))) static void add_wide(const float *left, const float *right,
                                                    size_t lines, float *sum)
{
    ADD_VECTORS(32)
}
#endif

void ls_add_lines(const float *left, const float *right, size_t lines, float *sum)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx")) {
        add_wide(left, right, lines, sum);
        return;
    }
#endif
    ADD_VECTORS(16)
}

void ls_tree_sum(float *const *terms, const ls_join *joins, size_t count, size_t lines,
                 float *total)
{
    if (count == 1 && terms[0] != total) memcpy(total, terms[0], lines * LS_CACHE_LINE);
    for (size_t line = 0; line < lines; line += STRIP_LINES) {
        const size_t at = line * LS_LINE_FLOATS, strip = ls_min(STRIP_LINES, lines - line);
        for (size_t i = 0; i + 1 < count; i++) {
            float *left = terms[joins[i].left] + at;
            ls_add_lines(left, terms[joins[i].right] + at, strip,
                         i + 2 < count ? left : total + at);
        }
    }
}

enum {
    MESSAGE_LINES = (256 << 10) / LS_CACHE_LINE, /* summed while it is still in the L2 cache */
    LEAST_SHARE_LINES = (8 << 10) / LS_CACHE_LINE
};

typedef struct writer {
    const ls_all_reduce *reduce;
    size_t rank, size;
    const ls_reduce_piece *piece;
    ls_buffer steps;
    size_t scratch;         /* lines that the piece has used */
    size_t *hosts, *places; /* each rank's host, and its place there */
    size_t host_count, *host_sizes, *gatherers;
    bool out_of_memory;
} writer;

size_t ls_reduce_piece_lines(ls_algorithm algorithm, size_t comm_size)
{
    const bool whole = algorithm == LS_REDUCE_ON_ONE || algorithm == LS_REDUCE_TWO_LEVEL;
    return MESSAGE_LINES * (whole ? 1 : comm_size);
}

static void add_step(writer *to, ls_step step)
{
    if (step.lines.count == 0) return;
    step.scratch = to->scratch;
    if (step.kind == LS_STEP_TAKE_TERM || step.kind == LS_STEP_ADD_TERM)
        to->scratch += step.lines.count;
    to->out_of_memory |= !ls_buffer_append(&to->steps, &step, sizeof step);
}

static void add(writer *to, ls_step_kind kind, size_t peer, ls_range lines)
{
    add_step(to, (ls_step){.kind = kind, .peer = peer, .lines = lines});
}

static ls_range part_of(ls_range lines, size_t parts, size_t part)
{
    const ls_range share = ls_share(lines.count, parts, part);
    return (ls_range){lines.first + share.first, share.count};
}

/* A short piece has fewer owners than there are ranks. */
static ls_range tree_share(const writer *to, size_t rank)
{
    const ls_range lines = to->piece->lines;
    const size_t owners = ls_min(to->size, ls_max(lines.count / LEAST_SHARE_LINES, 1));
    const size_t place = (rank + to->piece->turn) % to->size;
    return place < owners ? part_of(lines, owners, place) : (ls_range){0};
}

static void add_terms(writer *to, ls_step_kind kind, size_t peer, size_t owner, ls_range lines)
{
    const ls_range blocks = to->reduce->blocks[owner];
    for (size_t i = 0; i < blocks.count; i++)
        add_step(to, (ls_step){.kind = kind,
                               .peer = peer,
                               .lines = lines,
                               .block = i,
                               .grain = to->reduce->firsts[blocks.first + i]});
}

static void write_tree(writer *to)
{
    const size_t rank = to->rank, size = to->size;
    const ls_range own = tree_share(to, rank);
    for (size_t distance = 1; distance < size; distance++) {
        const size_t peer = (rank + distance) % size;
        add_terms(to, LS_STEP_SEND_TERM, peer, rank, tree_share(to, peer));
    }
    for (size_t peer = 0; peer < size; peer++)
        if (peer != rank) add_terms(to, LS_STEP_TAKE_TERM, peer, peer, own);
    add(to, LS_STEP_TREE, rank, own);
    for (size_t distance = 1; distance < size; distance++)
        add(to, LS_STEP_SEND_TOTAL, (rank + distance) % size, own);
    for (size_t peer = 0; peer < size; peer++)
        if (peer != rank) add(to, LS_STEP_TAKE_TOTAL, peer, tree_share(to, peer));
}

/* Each part goes round once to be summed, and once more as a total. */
static void write_ring(writer *to)
{
    const size_t size = to->size, next = (to->rank + 1) % size;
    const size_t before = (to->rank + size - 1) % size;
    size_t part = (to->rank + to->piece->turn) % size;
    for (size_t hop = 0; hop < 2 * (size - 1); hop++) {
        const bool summing = hop < size - 1;
        add(to, summing ? LS_STEP_SEND_TERM : LS_STEP_SEND_TOTAL, next,
            part_of(to->piece->lines, size, part));
        part = (part + size - 1) % size;
        add(to, summing ? LS_STEP_ADD_TERM : LS_STEP_TAKE_TOTAL, before,
            part_of(to->piece->lines, size, part));
    }
}

/* Ranks beyond a power of two hand their values to a partner within it. */
static void write_halving(writer *to)
{
    const size_t rank = to->rank;
    size_t levels = 0, core = 1;
    for (; 2 * core <= to->size; core *= 2)
        levels++;
    const ls_range whole = to->piece->lines;
    if (rank >= core) {
        add(to, LS_STEP_SEND_TERM, rank - core, whole);
        add(to, LS_STEP_TAKE_TOTAL, rank - core, whole);
        return;
    }
    if (rank + core < to->size) add(to, LS_STEP_ADD_TERM, rank + core, whole);
    ls_range kept[64] = {whole}, given[64];
    for (size_t level = 0; level < levels; level++) {
        const size_t side = rank >> level & 1, peer = rank ^ (size_t)1 << level;
        kept[level + 1] = part_of(kept[level], 2, side);
        given[level] = part_of(kept[level], 2, 1 - side);
        add(to, LS_STEP_SEND_TERM, peer, given[level]);
        add(to, LS_STEP_ADD_TERM, peer, kept[level + 1]);
    }
    for (size_t level = levels; level-- > 0;) {
        const size_t peer = rank ^ (size_t)1 << level;
        add(to, LS_STEP_SEND_TOTAL, peer, kept[level + 1]);
        add(to, LS_STEP_TAKE_TOTAL, peer, given[level]);
    }
    if (rank + core < to->size) add(to, LS_STEP_SEND_TOTAL, rank + core, whole);
}

static void hand_to(writer *to, size_t gatherer)
{
    add(to, LS_STEP_SEND_TERM, gatherer, to->piece->lines);
    add(to, LS_STEP_TAKE_TOTAL, gatherer, to->piece->lines);
}

static void write_on_one(writer *to)
{
    const size_t gatherer = to->piece->turn % to->size;
    if (to->rank != gatherer) {
        hand_to(to, gatherer);
        return;
    }
    for (size_t peer = 0; peer < to->size; peer++)
        if (peer != gatherer) add(to, LS_STEP_ADD_TERM, peer, to->piece->lines);
    for (size_t peer = 0; peer < to->size; peer++)
        if (peer != gatherer) add(to, LS_STEP_SEND_TOTAL, peer, to->piece->lines);
}

static void add_for_neighbours(writer *to, ls_step_kind kind)
{
    for (size_t peer = 0; peer < to->size; peer++)
        if (peer != to->rank && to->hosts[peer] == to->hosts[to->rank])
            add(to, kind, peer, to->piece->lines);
}

static void add_for_other_hosts(writer *to, ls_step_kind kind)
{
    for (size_t host = 0; host < to->host_count; host++)
        if (to->gatherers[host] != to->rank) add(to, kind, to->gatherers[host], to->piece->lines);
}

/* One rank of each host gathers its neighbours' values, and one of those gathers the hosts'. */
static void write_two_level(writer *to)
{
    const size_t turn = to->piece->turn;
    for (size_t rank = 0; rank < to->size; rank++)
        if (to->places[rank] == turn % to->host_sizes[to->hosts[rank]])
            to->gatherers[to->hosts[rank]] = rank;
    const size_t near = to->gatherers[to->hosts[to->rank]];
    const size_t top = to->gatherers[turn % to->host_count];
    if (to->rank != near) {
        hand_to(to, near);
        return;
    }
    add_for_neighbours(to, LS_STEP_ADD_TERM);
    if (to->rank == top) {
        add_for_other_hosts(to, LS_STEP_ADD_TERM);
        add_for_other_hosts(to, LS_STEP_SEND_TOTAL);
    } else {
        hand_to(to, top);
    }
    add_for_neighbours(to, LS_STEP_SEND_TOTAL);
}

static void number_hosts(writer *to, const size_t *labels)
{
    for (size_t rank = 0; rank < to->size; rank++) {
        size_t first = 0;
        while (labels[first] != labels[rank])
            first++;
        to->hosts[rank] = first == rank ? to->host_count++ : to->hosts[first];
        to->places[rank] = to->host_sizes[to->hosts[rank]]++;
    }
}

ls_status ls_reduce_write_steps(ls_all_reduce *reduce, ls_error *err)
{
    static void (*const writers[])(writer *) = {[LS_REDUCE_TREE] = write_tree,
                                                [LS_REDUCE_RING] = write_ring,
                                                [LS_REDUCE_HALVING] = write_halving,
                                                [LS_REDUCE_ON_ONE] = write_on_one,
                                                [LS_REDUCE_TWO_LEVEL] = write_two_level};
    writer to = {.reduce = reduce, .rank = reduce->comm->rank, .size = reduce->comm->size};
    to.hosts = LS_NEW(&reduce->arena, size_t, to.size);
    to.places = LS_NEW(&reduce->arena, size_t, to.size);
    to.host_sizes = LS_NEW(&reduce->arena, size_t, to.size);
    to.gatherers = LS_NEW(&reduce->arena, size_t, to.size);
    LS_TRY(ls_arena_check(&reduce->arena, err));
    number_hosts(&to, reduce->comm->hosts);

    size_t count = 0;
    for (size_t i = 0; i < reduce->piece_count; i++) {
        ls_reduce_piece *piece = &reduce->pieces[i];
        to.piece = piece;
        to.scratch = 0;
        if (piece->algorithm != LS_REDUCE_TREE) add(&to, LS_STEP_FOLD, to.rank, piece->lines);
        writers[piece->algorithm](&to);
        piece->steps = (ls_range){count, to.steps.size / sizeof(ls_step) - count};
        count += piece->steps.count;
        reduce->scratch_lines = ls_max(reduce->scratch_lines, to.scratch);
    }
    reduce->steps = LS_NEW(&reduce->arena, ls_step, count);
    if (reduce->steps && count > 0) memcpy(reduce->steps, to.steps.data, to.steps.size);
    ls_buffer_release(&to.steps);
    return to.out_of_memory ? ls_fail_memory(err) : ls_arena_check(&reduce->arena, err);
}
