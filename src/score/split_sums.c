/* Changes a split network's sums by the terms of one feed. */
#include "backend/param_store.h"
#include "score/split_network.h"

ls_status ls_split_fetch_matrices(ls_split_network *split, ls_scorer scorer, ls_error *err)
{
    split->matrices = LS_NEW(&split->arena, const float *, ls_graph_size(split->front.graph));
    LS_TRY(ls_arena_check(&split->arena, err));
    for (size_t i = 0; i < split->first_terms[scorer.spec->features.transform_count]; i++) {
        const ls_tensor *matrix = split->terms[i].matrix;
        if (!matrix || split->matrices[matrix->number]) continue;
        float *values = LS_NEW(&split->arena, float, matrix->rows * matrix->columns);
        LS_TRY(ls_arena_check(&split->arena, err));
        const ls_variable_buffer *buffer = NULL;
        LS_TRY(ls_weights_match(scorer.weights, matrix->variable, &buffer, err));
        LS_TRY(ls_exec_context_fetch(scorer.exec, buffer, err));
        LS_TRY(ls_variable_buffer_get(buffer, buffer->variable->serving_part,
                                      (ls_range){0, matrix->rows}, values, err));
        split->matrices[matrix->number] = values;
    }
    return LS_OK;
}

typedef float lanes __attribute__((vector_size(16), aligned(4), may_alias));

/* Of an indicator's inputs two change, and of a number's ramps those between its two values. */
static void add_product(const float *now, const float *before, size_t depth, const float *matrix,
                        size_t width, float *sums)
{
    enum { MOST_CHANGES = 64, VECTORS = 8, AT_ONCE = VECTORS * sizeof(lanes) / sizeof(float) };
    float changes[MOST_CHANGES];
    const float *rows[MOST_CHANGES];
    for (size_t next = 0; next < depth;) {
        size_t count = 0, column = 0;
        for (; next < depth && count < MOST_CHANGES; next++) {
            changes[count] = now[next] - before[next];
            rows[count] = matrix + next * width;
            count += now[next] != before[next];
        }
        for (; count > 0 && column + AT_ONCE <= width; column += AT_ONCE) {
            lanes *to = (lanes *)(sums + column), own[VECTORS];
#pragma GCC unroll 8
            for (size_t v = 0; v < VECTORS; v++)
                own[v] = to[v];
            for (size_t i = 0; i < count; i++) {
#pragma GCC unroll 8
                for (size_t v = 0; v < VECTORS; v++)
                    own[v] += changes[i] * ((const lanes *)(rows[i] + column))[v];
            }
#pragma GCC unroll 8
            for (size_t v = 0; v < VECTORS; v++)
                to[v] = own[v];
        }
        // NOLINTBEGIN(clang-analyzer-core.*): `count` grows by at most one for each that is set
        for (size_t i = 0; i < count; i++)
            for (size_t rest = column; rest < width; rest++)
                sums[rest] += changes[i] * rows[i][rest];
        // NOLINTEND(clang-analyzer-core.*)
    }
}

void ls_split_change_sums(const ls_split_network *split, size_t feed, const float *parts_now,
                          const float *parts_before, float *sums)
{
    for (size_t i = split->first_terms[feed]; i < split->first_terms[feed + 1]; i++) {
        const ls_sum_term *term = &split->terms[i];
        const float *now = parts_now + term->part.first, *before = parts_before + term->part.first;
        float *own = sums + term->sums.first;
        if (term->matrix)
            add_product(now, before, term->part.count,
                        split->matrices[term->matrix->number] + term->first_row * term->sums.count,
                        term->sums.count, own);
        else if (term->alone) /* a difference could lose a small value beside a large one */
            memcpy(own, now, term->part.count * sizeof(float));
        else
            for (size_t n = 0; n < term->part.count; n++)
                own[n] += now[n] - before[n];
    }
}
