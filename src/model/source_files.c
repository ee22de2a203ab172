#include "model/source_files.h"

#include "base/text/text.h"
#include "data/io/paths.h"
#include "data/load/data.h"
#include "job/table.h"

static void restrict_by_paths(ls_access *access, const ls_buffer *list, const char *destination)
{
    const char *const *paths = list->data;
    ls_arena arena = {0};
    for (size_t i = 0; i < list->size / sizeof *paths; i++) {
        ls_access_restrict(access, strcmp(paths[i], "-") == 0 ? "/dev/stdin" : paths[i],
                           destination);
        const char *labels = ls_sibling_labels(paths[i], &arena);
        if (labels) ls_access_restrict(access, labels, destination);
    }
    ls_arena_release(&arena);
}

void ls_access_restrict_by_data(ls_access *access, const ls_data *data, const char *destination)
{
    if (!data) return;
    restrict_by_paths(access, &data->paths, destination);
    restrict_by_paths(access, &data->label_paths, destination);
}

// NOLINTNEXTLINE(misc-no-recursion): the parsers of JSON and YAML bound the depth
static void restrict_by_value(ls_access *access, json_t *value, const char *destination)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        restrict_by_value(access, json_array_get(value, i), destination);
    for (void *each = json_object_iter(value); each; each = json_object_iter_next(value, each)) {
        json_t *member = json_object_iter_value(each);
        if (json_is_string(member) && ls_ends_with(json_object_iter_key(each), "_file"))
            ls_access_restrict(access, json_string_value(member), destination);
        else
            restrict_by_value(access, member, destination);
    }
}

void ls_access_restrict_by_job(ls_access *access, const ls_settings *settings,
                               const char *destination)
{
    for (const ls_setting *each = ls_all_settings; each->name; each++) {
        json_t *value = json_object_get(ls_settings_given(settings), each->name);
        if (!value || each->type != LS_SETTING_JSON) continue;
        const char *file = ls_settings_file(settings, each->name);
        if (file) ls_access_restrict(access, file, destination);
        restrict_by_value(access, value, destination);
    }
}
