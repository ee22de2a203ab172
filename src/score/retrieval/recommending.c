#include "score/retrieval/recommending.h"

#include "base/math/functions.h"
#include "data/load/streaming.h"
#include "data/table/identities.h"
#include "model/towers.h"
#include "score/retrieval/tower_pass.h"

/* A search has a whole number of the matrix kernel's tiles, unless its picks would fill the cache.
 */
enum { SEARCHED_USERS = 126, PICKS_PER_SEARCH = 1 << 17, SEARCHES_PER_THREAD = 4 };

typedef struct recommending {
    const ls_recommend_request *how;
    ls_picks_visitor *visit;
    void *context;

    ls_entities *items;
    ls_item_vectors vectors;
    ls_hash_set excluded;

    ls_entities waiting; /* users, who fill the searches in turn */
    ls_search *searches;
    size_t search_count, users_per_search;

    size_t user_count, pick_count;
    ls_prediction_summary summaries[LS_SIDE_COUNT];
    ls_arena arena;
} recommending;

static const ls_job *job_of(const recommending *in)
{
    return in->how->scorer.spec->job;
}

static ls_status check_head(const ls_head *head, ls_error *err)
{
    if (head->logits.count == 1) return LS_OK;
    return ls_refuse(err,
                     "items are ranked by one number, and this model predicts %zu for "
                     "'{column:%s}'; if that is a rating, train with --task regression",
                     head->logits.count, head->label);
}

/* As ls_head_values does. Each rises with the logit. */
static float score_of(const ls_head *head, float logit)
{
    if (head->task >= LS_CUSTOM) return logit;
    logit *= head->logit_scale;
    if (head->task == LS_REGRESSION) return logit * (float)head->deviation + (float)head->mean;
    return head->task == LS_POISSON ? ls_exp(logit + (float)head->mean) : ls_sigmoid(logit);
}

static ls_status add_item(void *context, const float *vector, ls_error *err)
{
    recommending *in = context;
    if (!ls_item_vectors_grow(&in->vectors, in->items->count)) return ls_fail_memory(err);
    ls_item_vectors_set(&in->vectors, in->items->count - 1, vector);
    return LS_OK;
}

static ls_status exclude_chunk(void *context, ls_table *chunk, ls_error *err)
{
    recommending *in = context;
    uint64_t *keys[LS_SIDE_COUNT];
    for (size_t side = 0; side < LS_SIDE_COUNT; side++)
        LS_TRY(ls_identify_rows(chunk, job_of(in)->data.side_keys[side], "a key, for --exclude",
                                &keys[side], err));
    for (size_t row = 0; row < chunk->rows; row++)
        if (!ls_hash_set_add(&in->excluded,
                             ls_pair_key(keys[LS_USER_SIDE][row], keys[LS_ITEM_SIDE][row])))
            return ls_fail_memory(err);
    return LS_OK;
}

static ls_status is_ready(void *context, ls_table *chunk, bool is_last, bool *ready, ls_error *err)
{
    (void)context, (void)chunk, (void)is_last, (void)err;
    *ready = true;
    return LS_OK;
}

static bool is_key(const void *context, const char *column)
{
    const ls_data_options *options = context;
    for (size_t side = 0; side < LS_SIDE_COUNT; side++)
        for (size_t i = 0; i < json_array_size(options->side_keys[side]); i++)
            if (ls_text_alike(
                    ls_text_of(json_string_value(json_array_get(options->side_keys[side], i))),
                    ls_text_of(column)))
                return true;
    return false;
}

static ls_status read_excluded(recommending *in, ls_error *err)
{
    const ls_data_options *options = &job_of(in)->data;
    ls_shared_pool threads = {.most = in->how->scorer.exec->placement->threads};
    const ls_stream_request how = {.data = in->how->excluded,
                                   .options = options,
                                   .filter = {is_key, options},
                                   .threads = &threads};
    const ls_status status = ls_stream_chunks(
        how, (ls_chunk_consumer){.look = is_ready, .take = exclude_chunk, .context = in}, err);
    ls_pool_destroy(threads.pool);
    return status;
}

static ls_status run_search(void *context, size_t turn, ls_error *err)
{
    (void)err;
    ls_search_run(&((recommending *)context)->searches[turn]);
    return LS_OK;
}

static ls_status search_for_waiting(recommending *in, ls_error *err)
{
    const ls_scorer *scorer = &in->how->scorer;
    const ls_range turns = {0, ls_ceil_div(in->waiting.count, in->users_per_search)};
    LS_TRY(ls_parallel_for(scorer->exec->placement->threads, turns, run_search, in, err));
    for (size_t i = 0; i < in->waiting.count; i++) {
        const ls_search *search = &in->searches[i / in->users_per_search];
        const size_t place = i % in->users_per_search, count = search->counts[place];
        ls_pick *picks = search->picks + place * search->catalogue.top;
        for (size_t n = 0; n < count; n++)
            picks[n].score = score_of(scorer->spec->heads.list, picks[n].score);
        const ls_user_picks found = {
            {&in->waiting, in->items}, ls_entity_at(&in->waiting, i), picks, count};
        LS_TRY(in->visit(in->context, &found, err));
        in->pick_count += count;
    }
    ls_entities_clear(&in->waiting);
    return LS_OK;
}

/* A search gets its memory when it is first needed, as most calls have few users. */
static ls_status begin_search(recommending *in, ls_search *search, ls_error *err)
{
    const ls_catalogue all = {&in->vectors, in->items, &in->excluded,
                              ls_min(job_of(in)->run.top, in->items->count)};
    if (!search->picks) LS_TRY(ls_search_open(search, all, in->users_per_search, &in->arena, err));
    ls_sweep_begin(&search->sweep);
    return LS_OK;
}

static ls_status add_user(void *context, const float *vector, ls_error *err)
{
    recommending *in = context;
    const size_t place = in->waiting.count - 1;
    ls_search *search = &in->searches[place / in->users_per_search];
    if (place % in->users_per_search == 0) LS_TRY(begin_search(in, search, err));
    ls_search_add_user(search, ls_entity_at(&in->waiting, place)->key, vector);
    in->user_count++;
    return in->waiting.count == in->search_count * in->users_per_search
               ? search_for_waiting(in, err)
               : LS_OK;
}

static ls_status run(recommending *in, json_t *kept, ls_error *err)
{
    const ls_recommend_request *how = in->how;
    ls_tower_pass pass = {how->scorer, how->description, LS_ITEM_SIDE, how->items,
                          kept,        in->items,        add_item,     in};
    LS_TRY(ls_run_tower(pass, &in->summaries[LS_ITEM_SIDE], err));
    if (how->excluded) LS_TRY(read_excluded(in, err));

    const size_t top = ls_min(job_of(in)->run.top, in->items->count);
    in->users_per_search = ls_min(ls_ceil_div(PICKS_PER_SEARCH, top), SEARCHED_USERS);
    in->search_count = SEARCHES_PER_THREAD * how->scorer.exec->placement->threads;
    in->searches = LS_NEW(&in->arena, ls_search, in->search_count);
    if (!in->searches) return ls_fail_memory(err);
    pass = (ls_tower_pass){how->scorer, how->description, LS_USER_SIDE, how->users,
                           kept,        &in->waiting,     add_user,     in};
    LS_TRY(ls_run_tower(pass, &in->summaries[LS_USER_SIDE], err));
    return search_for_waiting(in, err);
}

/* Those that neither side writes in any case. */
static json_t *list_kept(const ls_data_options *options)
{
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(options->keep); i++) {
        const char *name = json_string_value(json_array_get(options->keep, i));
        if (!ls_is_on_a_side(options, name) && !is_key(options, name) && !ls_is_listed(kept, name))
            kept = ls_json_push(kept, json_string(name));
    }
    return kept;
}

static json_t *make_report(recommending *in)
{
    const ls_prediction_summary *users = &in->summaries[LS_USER_SIDE],
                                *items = &in->summaries[LS_ITEM_SIDE];
    ls_prediction_summary both = {.drift.count = users->drift.count + items->drift.count};
    both.drift.columns = LS_NEW(&in->arena, ls_column_drift, both.drift.count);
    if (!both.drift.columns) return NULL;
    for (size_t i = 0; i < both.drift.count; i++)
        both.drift.columns[i] = i < users->drift.count
                                    ? users->drift.columns[i]
                                    : items->drift.columns[i - users->drift.count];
    json_t *report = ls_prediction_summary_report(&both);
    (void)json_object_del(report, "examples");
    report = ls_json_put(report, "users", ls_json_count(in->user_count));
    report = ls_json_put(report, "items", ls_json_count(in->items->count));
    report = ls_json_put(report, "recommendations", ls_json_count(in->pick_count));
    report = ls_json_put(report, "repeated_users", ls_json_count(users->rows - in->user_count));
    return ls_json_put(report, "repeated_items", ls_json_count(items->rows - in->items->count));
}

ls_status ls_recommend_each(const ls_recommend_request *how, ls_picks_visitor *visit, void *context,
                            ls_entities *items, json_t **report, ls_error *err)
{
    const ls_spec *spec = how->scorer.spec;
    if (ls_has_sides(&spec->job->data)) LS_TRY(check_head(spec->heads.list, err));
    if (ls_is_lone_tower(spec))
        return ls_refuse(err, "a tower alone only gives vectors; this needs the whole model");
    recommending in = {.how = how,
                       .visit = visit,
                       .context = context,
                       .items = items,
                       .vectors.width = spec->job->model.vector_dim};
    json_t *kept = list_kept(&spec->job->data);
    ls_status status = kept ? run(&in, kept, err) : ls_fail_memory(err);
    if (status == LS_OK && !(*report = make_report(&in))) status = ls_fail_memory(err);
    json_decref(kept);
    for (size_t side = 0; side < LS_SIDE_COUNT; side++)
        ls_arena_release(&in.summaries[side].arena);
    ls_entities_release(&in.waiting);
    ls_hash_set_release(&in.excluded);
    ls_item_vectors_release(&in.vectors);
    ls_arena_release(&in.arena);
    return status;
}
