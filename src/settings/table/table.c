#include <string.h>

#include "settings/table/groups.h"

static const ls_setting_group *const groups[] = {&ls_data_settings,      &ls_model_settings,
                                                 &ls_optimizer_settings, &ls_run_settings,
                                                 &ls_placement_settings, &ls_accelerator_settings};

const ls_setting *ls_setting_at(size_t index)
{
    for (size_t i = 0; i < LS_COUNT(groups); i++) {
        if (index < groups[i]->count) return &groups[i]->list[index];
        index -= groups[i]->count;
    }
    return NULL;
}

const ls_setting *ls_setting_named(const char *name)
{
    for (size_t i = 0; i < LS_COUNT(groups); i++)
        for (const ls_setting *each = groups[i]->list; each < groups[i]->list + groups[i]->count;
             each++)
            if (each->name[0] == name[0] && strcmp(each->name, name) == 0) return each;
    return NULL;
}

size_t ls_setting_count(void)
{
    size_t count = 0;
    while (ls_setting_at(count))
        count++;
    return count;
}

bool ls_setting_serves(const ls_setting *setting, const char *command)
{
    for (const char *at = setting->commands; *at; at += *at == ' ') {
        const size_t length = strcspn(at, " ");
        if (length == strlen(command) && strncmp(at, command, length) == 0) return true;
        at += length;
    }
    return setting->defines_job && strcmp(command, "import") == 0;
}
