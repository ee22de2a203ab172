/* How the sums of aligned blocks join into the total. */
#include "comm/collective/reduce_plan.h"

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
