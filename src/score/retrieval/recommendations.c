/* Recommendations in memory. */
#include <stdlib.h>

#include "data/columns/sides.h"
#include "score/retrieval/recommending.h"

struct ls_recommendations {
    ls_entities sides[LS_SIDE_COUNT];
    ls_buffer list;
    json_t *report;
};

static ls_status keep_picks(void *context, const ls_user_picks *found, ls_error *err)
{
    ls_recommendations *all = context;
    ls_entities *users = &all->sides[LS_USER_SIDE];
    if (!users->columns) users->columns = json_incref(found->sides[LS_USER_SIDE]->columns);
    bool whole = ls_entities_add(users, *found->user);
    for (size_t i = 0; whole && i < found->count; i++) {
        const ls_recommendation one = {.user = (uint32_t)users->count - 1,
                                       .rank = (uint32_t)i + 1,
                                       .item = found->picks[i].item,
                                       .score = found->picks[i].score};
        whole = ls_buffer_append(&all->list, &one, sizeof one);
    }
    return whole ? LS_OK : ls_fail_memory(err);
}

ls_status ls_recommend(const ls_recommend_request *how, ls_recommendations **out, ls_error *err)
{
    ls_recommendations *all = calloc(1, sizeof *all);
    if (!all) return ls_fail_memory(err);
    const ls_status status =
        ls_recommend_each(how, keep_picks, all, &all->sides[LS_ITEM_SIDE], &all->report, err);
    if (status == LS_OK)
        *out = all;
    else
        ls_recommendations_destroy(all);
    return status;
}

void ls_recommendations_destroy(ls_recommendations *recommendations)
{
    if (!recommendations) return;
    for (size_t side = 0; side < LS_SIDE_COUNT; side++)
        ls_entities_release(&recommendations->sides[side]);
    ls_buffer_release(&recommendations->list);
    json_decref(recommendations->report);
    free(recommendations);
}

const ls_recommendation *ls_recommendations_list(const ls_recommendations *recommendations,
                                                 size_t *count)
{
    if (count)
        *count = recommendations ? recommendations->list.size / sizeof(ls_recommendation) : 0;
    return recommendations ? recommendations->list.data : NULL;
}

static const ls_entities *side_of(const ls_recommendations *recommendations, ls_side side)
{
    static const ls_entities none;
    return recommendations && (unsigned)side < LS_SIDE_COUNT ? &recommendations->sides[side]
                                                             : &none;
}

size_t ls_recommendations_members(const ls_recommendations *recommendations, ls_side side)
{
    return side_of(recommendations, side)->count;
}

size_t ls_recommendations_row(const ls_recommendations *recommendations, ls_side side,
                              size_t member)
{
    const ls_entities *members = side_of(recommendations, side);
    return member < members->count ? ls_entity_at(members, member)->row : SIZE_MAX;
}

const char *ls_recommendations_column(const ls_recommendations *recommendations, ls_side side,
                                      size_t column)
{
    return json_string_value(json_array_get(side_of(recommendations, side)->columns, column));
}

const char *ls_recommendations_cell(const ls_recommendations *recommendations, ls_side side,
                                    size_t member, size_t column)
{
    const ls_entities *members = side_of(recommendations, side);
    if (member >= members->count || column >= json_array_size(members->columns)) return NULL;
    return ls_entity_at(members, member)->cells[column].bytes;
}

const ls_report *ls_recommendations_report(const ls_recommendations *recommendations)
{
    return recommendations ? ls_report_view(recommendations->report) : NULL;
}
