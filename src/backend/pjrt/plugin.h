/* A PJRT plugin's table of functions, and how to call one. */
#ifndef LS_BACKEND_PJRT_PLUGIN_H
#define LS_BACKEND_PJRT_PLUGIN_H

#include <pjrt_c_api.h>

#include "base/arena.h"
#include "base/text/text.h"

/* Declares `name`, a pointer to such a struct. A plugin refuses one that is shorter than in its own
 * version, so zeros follow it, which the size counts. */
#define LS_PJRT_STRUCT(type, name, ...)                                      \
    struct {                                                                 \
        PJRT_##type known;                                                   \
        char newer[256];                                                     \
    } name##_room = {{.struct_size = sizeof name##_room, __VA_ARGS__}, {0}}; \
    PJRT_##type *name = &name##_room.known

/* Loads and initialises it. It is never unloaded. */
ls_status ls_plugin_load(const char *path, const PJRT_Api **out, ls_error *err);

/* Takes over what a call returned. The message is "the plugin could not ACTION: ...". */
ls_status ls_plugin_check(const PJRT_Api *api, PJRT_Error *error, const char *action,
                          ls_error *err);

static inline void ls_plugin_ignore(const PJRT_Api *api, PJRT_Error *error)
{
    (void)ls_plugin_check(api, error, "", NULL);
}

/* Reads KEY=VALUE. The type is the one that XLA's plugins want for that key, or else follows from
 * the value's look. */
ls_status ls_plugin_option(const char *text, ls_arena *arena, PJRT_NamedValue *out, ls_error *err);

/* Reads several, with commas between. A later one replaces an earlier with its key. */
ls_status ls_plugin_option_list(const char *text, ls_arena *arena, PJRT_NamedValue **out,
                                size_t *count, ls_error *err);

static inline ls_text ls_option_name(const PJRT_NamedValue *option)
{
    return (ls_text){option->name, option->name_size};
}

#endif
