/* Building lists of cases. Parameters never change once stored, so entries share their texts. */
#include "cases.h"

#include <stdlib.h>
#include <string.h>

typedef struct ls_test_definition {
    const ls_test_place *place;
    const struct ls_test_definition *next;
} definition;

ls_test_cases *ls_test_cases_create(void)
{
    return calloc(1, sizeof(ls_test_cases));
}

void ls_test_cases_destroy(ls_test_cases *cases)
{
    if (!cases) return;
    ls_test_store_release(&cases->store);
    free(cases);
}

const ls_test_parameter *ls_test_entry_find(const ls_test_entry *entry, const char *key)
{
    for (size_t i = 0; key && i < entry->count; i++)
        if (strcmp(entry->parameters[i].key, key) == 0) return &entry->parameters[i];
    return NULL;
}

void ls_test_cases_define(ls_test_cases *cases, const ls_test_distribution *distribution)
{
    const ls_test_store *theirs = distribution ? &distribution->store : NULL;
    if (!cases || !ls_test_inherit(&cases->store, theirs, "the distribution")) return;
    definition *made = ls_test_allocate(&cases->store, 1, sizeof *made);
    if (!made) return;
    *made = (definition){ls_test_place_copy(&cases->store, &distribution->place), cases->defined};
    cases->defined = made;
}

static const ls_test_place *find_place(ls_test_cases *cases, const char *name)
{
    for (const definition *each = cases->defined; each; each = each->next)
        if (strcmp(each->place->name, name) == 0) return each->place;
    return ls_test_builtin(&cases->store, name);
}

static ls_test_entry merge(ls_test_store *store, ls_test_entry left, ls_test_entry right)
{
    ls_test_parameter *both = ls_test_allocate(store, left.count + right.count, sizeof *both);
    if (!both) return left;
    memcpy(both, left.parameters, left.count * sizeof *both);
    for (size_t i = 0; i < right.count; i++) {
        const char *key = right.parameters[i].key;
        if (ls_test_entry_find(&left, key))
            ls_test_refuse(store, "the keys of a product must differ, but '%s' comes twice", key);
        both[left.count + i] = right.parameters[i];
    }
    return (ls_test_entry){both, left.count + right.count,
                           left.must_fail ? left.must_fail : right.must_fail};
}

/* `factor` lies in the list's own store. */
static void multiply(ls_test_cases *cases, ls_test_entry *factor, size_t count)
{
    ls_test_store *store = &cases->store;
    if (!factor || count == 0 || !ls_test_sound(store)) return;
    if (cases->count == 0) {
        cases->entries = factor;
        cases->count = count;
        return;
    }
    ls_test_entry *product = ls_test_allocate(store, cases->count, count * sizeof *product);
    if (!product) return;
    for (size_t i = 0; i < cases->count * count && ls_test_sound(store); i++)
        product[i] = merge(store, cases->entries[i / count], factor[i % count]);
    cases->entries = product;
    cases->count *= count;
}

static void combine(ls_test_cases *cases, const char *key, const char *const *texts,
                    const void *const *objects, bool distributions)
{
    if (!cases || !ls_test_sound(&cases->store)) return;
    ls_test_store *store = &cases->store;
    if (!key || !*key || !texts || !texts[0]) {
        ls_test_refuse(store, "parameter '%s' needs a key and at least one value", key ? key : "");
        return;
    }
    size_t count = 0;
    while (texts[count])
        count++;
    ls_test_entry *factor = ls_test_allocate(store, count, sizeof *factor);
    ls_test_parameter *values = ls_test_allocate(store, count, sizeof *values);
    const char *kept_key = ls_test_copy(store, key);
    for (size_t i = 0; factor && values && i < count; i++) {
        values[i] = (ls_test_parameter){kept_key, ls_test_copy(store, texts[i])};
        if (objects) values[i].object = objects[i];
        if (distributions) values[i].place = find_place(cases, texts[i]);
        factor[i] = (ls_test_entry){&values[i], 1};
    }
    multiply(cases, factor, count);
}

void ls_test_cases_combine(ls_test_cases *cases, const char *key, const char *const *values)
{
    combine(cases, key, values, NULL, false);
}

void ls_test_cases_combine_objects(ls_test_cases *cases, const char *key, const char *const *names,
                                   const void *const *objects)
{
    if (cases && !objects) ls_test_refuse(&cases->store, "the list of objects is NULL");
    combine(cases, key, names, objects, false);
}

void ls_test_cases_combine_distributions(ls_test_cases *cases, const char *key,
                                         const char *const *names)
{
    combine(cases, key, names, NULL, true);
}

static ls_test_entry copy_entry(ls_test_store *store, ls_test_entry entry)
{
    ls_test_parameter *copy = ls_test_allocate(store, entry.count, sizeof *copy);
    for (size_t i = 0; copy && i < entry.count; i++) {
        const ls_test_parameter *from = &entry.parameters[i];
        copy[i] =
            (ls_test_parameter){ls_test_copy(store, from->key), ls_test_copy(store, from->text),
                                from->object, ls_test_place_copy(store, from->place)};
    }
    return (ls_test_entry){copy, copy ? entry.count : 0, ls_test_copy(store, entry.must_fail)};
}

/* Copies the other's entries, after `gap` blank ones. Gives NULL after a mistake in either list. */
static ls_test_entry *import(ls_test_store *store, const ls_test_cases *other, size_t gap)
{
    if (!ls_test_inherit(store, other ? &other->store : NULL, "the other list") || !other)
        return NULL;
    ls_test_entry *entries = ls_test_allocate(store, gap + other->count, sizeof *entries);
    for (size_t i = 0; entries && i < other->count; i++)
        entries[gap + i] = copy_entry(store, other->entries[i]);
    return entries;
}

void ls_test_cases_join(ls_test_cases *cases, const ls_test_cases *other)
{
    ls_test_entry *joined = cases ? import(&cases->store, other, cases->count) : NULL;
    if (!joined) return;
    for (size_t i = 0; i < cases->count; i++)
        joined[i] = cases->entries[i];
    cases->entries = joined;
    cases->count += other->count;
}

void ls_test_cases_times(ls_test_cases *cases, const ls_test_cases *other)
{
    ls_test_entry *factor = cases ? import(&cases->store, other, 0) : NULL;
    if (factor) multiply(cases, factor, other->count);
}

void ls_test_cases_expect_failure(ls_test_cases *cases, const char *reason)
{
    if (!cases) return;
    if (!reason) ls_test_refuse(&cases->store, "an expected failure needs a reason");
    if (cases->count == 0) ls_test_refuse(&cases->store, "there is no case yet to expect to fail");
    const char *kept = ls_test_copy(&cases->store, reason);
    for (size_t i = 0; i < cases->count; i++)
        cases->entries[i].must_fail = kept;
}
