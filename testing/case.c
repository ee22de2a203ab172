/* What a test function can ask of its case. */
#include "case.h"

#include <stdio.h>
#include <string.h>

static const ls_test_parameter *find(const ls_test_case *test, const char *key)
{
    return test ? ls_test_entry_find(test->entry, key) : NULL;
}

static const ls_test_place *find_place(const ls_test_case *test, const char *key)
{
    for (size_t i = 0; test && i < test->entry->count; i++) {
        const ls_test_parameter *each = &test->entry->parameters[i];
        if (each->place && (!key || strcmp(key, each->key) == 0)) return each->place;
    }
    return NULL;
}

const char *ls_test_case_name(const ls_test_case *test)
{
    return test ? test->name : NULL;
}

const char *ls_test_case_text(const ls_test_case *test, const char *key)
{
    const ls_test_parameter *found = find(test, key);
    return found ? found->text : NULL;
}

const void *ls_test_case_object(const ls_test_case *test, const char *key)
{
    const ls_test_parameter *found = find(test, key);
    return found ? found->object : NULL;
}

int64_t ls_test_case_int(ls_test_case *test, const char *key)
{
    if (!test) return 0;
    const ls_test_need need = ls_test_need_named(key);
    if (need != LS_NEED_COUNT) return test->needs.of[need];
    const char *text = ls_test_case_text(test, key);
    int64_t value = 0;
    if (text && ls_test_parse_int(text, &value)) return value;
    ls_test_fail(&test->misuse, LS_INVALID_ARGUMENT, "the case has no whole number under '%s'",
                 key ? key : "");
    return 0;
}

static void apply(const ls_test_place *place, ls_settings *settings, ls_error *failure)
{
    for (const ls_test_setting *each = place->settings; each->name; each++)
        ls_settings_set(settings, each->name, each->text);
    ls_error cause = {0};
    if (ls_settings_check(settings, &cause) != LS_OK)
        ls_test_fail(failure, cause.status, "applying %s: %s", place->name, cause.message);
}

ls_status ls_test_case_apply(ls_test_case *test, const char *key, ls_settings *settings,
                             ls_error *err)
{
    const ls_test_place *place = find_place(test, key);
    ls_error failure = {0};
    if (!test || !settings)
        ls_test_fail(&failure, LS_INVALID_ARGUMENT, "%s: the case or the settings are NULL",
                     __func__);
    else if (!place)
        ls_test_fail(&failure, LS_INVALID_ARGUMENT, "the case has no distribution under %s",
                     key ? key : "any key");
    else
        apply(place, settings, &failure);
    if (test && test->misuse.status == LS_OK) test->misuse = failure;
    return ls_test_report(&failure, err);
}

const char *ls_test_case_setting(const ls_test_case *test, const char *key, const char *setting)
{
    const ls_test_place *place = find_place(test, key);
    if (!place || !setting) return NULL;
    const char *last = NULL;
    for (const ls_test_setting *each = place->settings; each->name; each++)
        if (strcmp(each->name, setting) == 0) last = each->text;
    return last;
}

ls_status ls_test_case_skip(ls_test_case *test, const char *reason)
{
    if (!test) return LS_INVALID_ARGUMENT;
    if (!reason) ls_test_fail(&test->misuse, LS_INVALID_ARGUMENT, "a skip needs a reason");
    test->skipped = true;
    (void)snprintf(test->why_skipped, sizeof test->why_skipped, "%s", reason ? reason : "");
    return LS_OK;
}
