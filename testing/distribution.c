#include "distribution.h"

#include <stdlib.h>

ls_test_distribution *ls_test_distribution_create(const char *name)
{
    static const ls_test_setting none = {0};
    ls_test_distribution *made = calloc(1, sizeof *made);
    if (!made) return NULL;
    if (!name || !*name) ls_test_refuse(&made->store, "a distribution needs a name");
    made->place = (ls_test_place){ls_test_copy(&made->store, name), &none, LS_TEST_DEFAULT_NEEDS};
    return made;
}

void ls_test_distribution_destroy(ls_test_distribution *distribution)
{
    if (!distribution) return;
    ls_test_store_release(&distribution->store);
    free(distribution);
}

static ls_test_setting copy_setting(ls_test_store *store, ls_test_setting setting)
{
    return (ls_test_setting){ls_test_copy(store, setting.name), ls_test_copy(store, setting.text)};
}

/* `last` may have no name, and then adds nothing. */
static const ls_test_setting *copy_settings(ls_test_store *store, const ls_test_setting *settings,
                                            ls_test_setting last)
{
    size_t count = 0;
    while (settings[count].name)
        count++;
    ls_test_setting *copy = ls_test_allocate(store, count + 2, sizeof *copy);
    for (size_t i = 0; copy && i <= count; i++)
        copy[i] = copy_setting(store, i < count ? settings[i] : last);
    return copy;
}

void ls_test_distribution_set(ls_test_distribution *distribution, const char *setting,
                              const char *text)
{
    if (!distribution || !ls_test_sound(&distribution->store)) return;
    ls_test_place *place = &distribution->place;
    if (setting && text)
        place->settings =
            copy_settings(&distribution->store, place->settings, (ls_test_setting){setting, text});
    else
        ls_test_refuse(&distribution->store, "a setting of %s, or its text, is NULL", place->name);
}

void ls_test_distribution_need(ls_test_distribution *distribution, const char *need, int64_t count)
{
    if (distribution)
        ls_test_needs_set(&distribution->store, &distribution->place.needs, need, count);
}

const ls_test_place *ls_test_place_copy(ls_test_store *store, const ls_test_place *place)
{
    ls_test_place *copy = place ? ls_test_allocate(store, 1, sizeof *copy) : NULL;
    if (!copy) return NULL;
    copy->name = ls_test_copy(store, place->name);
    copy->settings = copy_settings(store, place->settings, (ls_test_setting){0});
    copy->needs = place->needs;
    return copy;
}
