#include "data/fit/growth.h"

#include <stdlib.h>

#include "base/os/parallel.h"
#include "data/encode/bound_transform.h"
#include "data/io/budget.h"
#include "data/schema/vocabulary.h"
#include "data/schema/word_counts.h"

/* Each word of an indicator is an input, with a whole row of the first layer. */
enum { LARGEST_INDICATOR = 1024 };

/* Words that come once go on teaching the unknown slot. A first run may ask for more, but counts do
 * not add up over runs, so that would shut out for good whoever comes a few times each day. */
enum { LEAST_COUNT = 2 };

typedef struct vocabulary {
    json_t *owner;  /* the feature column, whose members all have these words */
    json_t *column; /* the first of those */
    bool for_means, indicated;
    const struct vocabulary *twin; /* an equal one of the other tower, which grows for both */
    size_t kept, added, evicted, left_out;
} vocabulary;

typedef struct grower {
    const ls_growth *how;
    vocabulary *own;
    ls_transform old;     /* of the member that is being counted */
    bool adds_words;      /* that member does */
    int32_t blank;        /* the id of the word for an empty cell, which must stay; or -1 */
    size_t size;          /* of the old vocabulary */
    bool *seen, *evicted; /* by old id */
    ls_word_counts unknown;
    ls_buffer plain;
    ls_arena arena;
} grower;

static ls_status count_bound(grower *in, const ls_bound_transform *bound, ls_arena *arena,
                             ls_error *err)
{
    const ls_dictionary *words = &bound->values->words;
    const uint32_t *tally = ls_tally_words(bound->table, bound->values, in->how->split, arena);
    bool whole = tally != NULL;
    for (size_t i = 0; whole && i < ls_dictionary_size(words); i++) {
        ls_text word = ls_dictionary_at(words, i);
        if (bound->unknown[i])
            whole =
                !in->adds_words || ((!in->old.joins_accents || ls_make_plain(&word, &in->plain)) &&
                                    ls_word_counts_add(&in->unknown, &word, &tally[i], 1));
        else if (bound->by_word[i] >= 0 && tally[i] > 0)
            in->seen[bound->by_word[i]] = true;
    }
    return whole ? LS_OK : ls_fail_memory(err);
}

static ls_status count_chunk(void *context, ls_table *chunk, ls_error *err)
{
    grower *in = context;
    ls_arena arena = {0};
    ls_bound_transform bound;
    ls_status status =
        ls_transform_bind(chunk, &in->old, (ls_bind_options){0}, &arena, &bound, err);
    if (status == LS_OK) status = count_bound(in, &bound, &arena, err);
    ls_arena_release(&arena);
    return status;
}

static bool is_column(const void *name, const char *column)
{
    return strcmp(name, column) == 0;
}

static ls_status count_member(grower *in, json_t *member, ls_error *err)
{
    ls_transform_release(&in->old);
    LS_TRY(ls_transform_parse(member, &in->arena, &in->old, err));
    in->old.joins_accents = in->how->joins_accents;
    /* As in a first run, a history has only its item's words. Its own would give the label away. */
    in->adds_words = member == in->own->column || !in->old.list.keeps_last;
    if (ls_dictionary_size(&in->old.vocabulary) != in->size)
        return ls_refuse(err, "columns that share a table must have one vocabulary for it to grow; "
                              "give --max-vocabulary 0");
    if (in->old.missing_value) {
        in->blank = ls_dictionary_find(&in->old.vocabulary, ls_text_of(in->old.missing_value));
        in->seen[in->blank] = true;
    }
    const ls_chunks *chunks = in->how->chunks;
    ls_column *column = NULL;
    LS_TRY(ls_table_require(ls_chunks_metadata(chunks), in->old.key, "an input of the model",
                            LS_BAD_DATA, &column, err));
    return ls_chunks_visit(chunks, column, (ls_text_filter){is_column, column->name}, count_chunk,
                           in, err);
}

/* These sort by falling measure, and then by rising place. */
static uint64_t ranked(uint32_t measure, size_t place)
{
    return (uint64_t)~measure << 32 | place;
}

static size_t place_of(uint64_t rank)
{
    return (uint32_t)rank;
}

/* The unknown words that training sees often enough, with the commonest first. NULL when out of
 * memory. */
static json_t *list_candidates(grower *in)
{
    const ls_dictionary *words = &in->unknown.words;
    uint32_t *counts = in->unknown.counts.data;
    ls_merged_spellings merged;
    if (ls_dictionary_size(words) == 0) return json_array();
    if (!ls_merge_counts(words, counts, &merged)) return NULL;
    json_t *sorted = ls_list_words(words, counts, in->own->for_means ? 1 : LEAST_COUNT);
    const size_t count = json_array_size(sorted);
    uint64_t *ranks = LS_NEW(&in->arena, uint64_t, count);
    json_t *list = sorted && ranks ? json_array() : NULL;
    for (size_t i = 0; list && i < count; i++) {
        const ls_text word = ls_text_of(json_string_value(json_array_get(sorted, i)));
        ranks[i] = ranked(counts[ls_dictionary_find(words, word)], i);
    }
    if (list) qsort(ranks, count, sizeof *ranks, ls_compare_uint64);
    for (size_t i = 0; list && i < count; i++)
        list = ls_json_push(list, json_incref(json_array_get(sorted, place_of(ranks[i]))));
    json_decref(sorted);
    return list;
}

/* With this run. */
static uint32_t runs_unseen(const grower *in, size_t id)
{
    const json_t *stored = json_array_get(json_object_get(in->own->column, "runs_unseen"), id);
    return in->seen[id] ? 0 : (uint32_t)ls_min((size_t)json_integer_value(stored), INT32_MAX) + 1;
}

static bool evict(grower *in)
{
    if (in->own->evicted == 0) return true;
    uint64_t *ranks = LS_NEW(&in->arena, uint64_t, in->size);
    if (!ranks) return false;
    for (size_t id = 0; id < in->size; id++)
        ranks[id] = ranked((int32_t)id == in->blank ? 0 : runs_unseen(in, id) + 1, id);
    qsort(ranks, in->size, sizeof *ranks, ls_compare_uint64);
    for (size_t i = 0; i < in->own->evicted; i++)
        in->evicted[place_of(ranks[i])] = true;
    return true;
}

/* `runs` may be NULL. */
static bool give_words(json_t *owner, json_t *words, json_t *runs)
{
    bool whole = true;
    for (size_t i = 0; whole && i < ls_member_count(owner); i++) {
        json_t *member = ls_member_at(owner, i);
        (void)json_object_del(member, "runs_unseen");
        whole = json_object_set(member, "vocabulary", words) == 0 &&
                (!runs || json_object_set(member, "runs_unseen", runs) == 0);
    }
    return whole;
}

/* Only a vocabulary that shrinks moves words: those beyond its new end. */
static bool rewrite(const grower *in, const json_t *candidates)
{
    json_t *words = json_array(), *runs = json_array();
    const json_t *old_words = json_object_get(in->own->column, "vocabulary");
    const size_t size = in->own->kept + in->own->added;
    bool any_unseen = false;
    for (size_t id = 0, beyond = size, added = 0; id < size; id++) {
        while (beyond < in->size && in->evicted[beyond])
            beyond++;
        const size_t from = id < in->size && !in->evicted[id] ? id : beyond++;
        const bool is_old = from < in->size;
        const uint32_t unseen = is_old ? runs_unseen(in, from) : 0;
        words = ls_json_push(words, json_incref(is_old ? json_array_get(old_words, from)
                                                       : json_array_get(candidates, added++)));
        runs = ls_json_push(runs, ls_json_count(unseen));
        any_unseen |= unseen > 0;
    }
    const bool whole = words && runs && give_words(in->own->owner, words, any_unseen ? runs : NULL);
    json_decref(words);
    json_decref(runs);
    return whole;
}

static ls_status grow(grower *in, ls_error *err)
{
    vocabulary *own = in->own;
    in->size = json_array_size(json_object_get(own->column, "vocabulary"));
    in->seen = LS_NEW(&in->arena, bool, in->size);
    in->evicted = LS_NEW(&in->arena, bool, in->size);
    LS_TRY(ls_arena_check(&in->arena, err));
    for (size_t i = 0; i < ls_member_count(own->owner); i++)
        LS_TRY(count_member(in, ls_member_at(own->owner, i), err));

    size_t cap = in->how->options->max_vocabulary, seen = 0;
    if (own->indicated) cap = ls_min(cap, ls_max(LARGEST_INDICATOR, in->size));
    for (size_t id = 0; id < in->size; id++)
        seen += in->seen[id];
    json_t *candidates = list_candidates(in);
    own->added = ls_min(json_array_size(candidates), cap - ls_min(seen, cap));
    own->left_out = json_array_size(candidates) - own->added;
    own->kept = ls_min(in->size, cap - own->added);
    own->evicted = in->size - own->kept;
    const bool whole = candidates && evict(in) && rewrite(in, candidates);
    json_decref(candidates);
    return whole ? LS_OK : ls_fail_memory(err);
}

typedef struct vocabularies {
    const ls_growth *how;
    vocabulary *list;
    size_t count;
} vocabularies;

static ls_status grow_one(void *context, size_t index, ls_error *err)
{
    const vocabularies *all = context;
    if (all->list[index].twin) return LS_OK;
    grower in = {.how = all->how, .own = &all->list[index], .blank = -1};
    const ls_status status = grow(&in, err);
    ls_transform_release(&in.old);
    ls_word_counts_release(&in.unknown);
    ls_buffer_release(&in.plain);
    ls_arena_release(&in.arena);
    return status;
}

static void list_vocabularies(const json_t *columns, vocabularies *all)
{
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *column = json_array_get(columns, i);
        vocabulary own = {.owner = column,
                          .column = ls_member_at(column, 0),
                          .for_means = ls_json_text_is(column, "type", "label_means"),
                          .indicated = ls_json_text_is(column, "type", "indicator")};
        if (!ls_json_text_is(own.column, "type", "vocabulary")) continue;
        for (const vocabulary *other = all->list; !own.twin && other < all->list + all->count;
             other++)
            if (other->for_means == own.for_means &&
                json_equal(ls_inner_column(other->owner), ls_inner_column(column)))
                own.twin = other;
        all->list[all->count++] = own;
    }
}

/* Label means and a wide tower may have a vocabulary beside their column's own. */
static bool is_reported(const vocabularies *all, const vocabulary *own)
{
    for (const vocabulary *other = all->list; other < own; other++)
        if (!other->for_means &&
            json_equal(json_object_get(other->column, "key"), json_object_get(own->column, "key")))
            return false;
    return !own->for_means;
}

static json_t *finish(const vocabularies *all)
{
    json_t *report = json_array();
    for (const vocabulary *each = all->list; each < all->list + all->count; each++) {
        const json_t *grown = each->twin ? each->twin->column : NULL;
        if (grown && !give_words(each->owner, json_object_get(grown, "vocabulary"),
                                 json_object_get(grown, "runs_unseen")))
            report = ls_json_push(report, NULL);
        if (!is_reported(all, each)) continue;
        report = ls_json_push(
            report,
            json_pack("{sO so so so so}", "column", json_object_get(each->column, "key"), "kept",
                      ls_json_count(each->kept), "added", ls_json_count(each->added), "evicted",
                      ls_json_count(each->evicted), "left_out", ls_json_count(each->left_out)));
    }
    return report;
}

ls_status ls_grow_vocabularies(const ls_growth *how, const json_t *columns, json_t **report,
                               ls_error *err)
{
    *report = NULL;
    vocabularies all = {.how = how, .list = calloc(json_array_size(columns) + 1, sizeof *all.list)};
    if (!all.list) return ls_fail_memory(err);
    list_vocabularies(columns, &all);
    const size_t threads = how->chunks->count > 1
                               ? ls_reader_threads(&how->options->budget, LS_BYTES_TO_COUNT_WORDS)
                               : 1;
    const ls_status status =
        ls_parallel_for(threads, (ls_range){0, all.count}, grow_one, &all, err);
    if (status == LS_OK) *report = finish(&all);
    free(all.list);
    return status == LS_OK && !*report ? ls_fail_memory(err) : status;
}
