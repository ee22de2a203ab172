/* Gives the user's options the types that a plugin wants. */
#include <errno.h>
#include <stdlib.h>

#include "backend/pjrt/plugin.h"
#include "base/numbers.h"

typedef struct known_option {
    const char *name;
    PJRT_NamedValue_Type type;
    const char *takes; /* for messages */
} known_option;

enum { LARGEST_COUNT = 1024 };

/* The CPU plugin aborts on a wrong type, and the CUDA plugin refuses 1 for 1.0. */
static const known_option known_options[] = {
    {"cpu_device_count", PJRT_NamedValue_kInt64, "a whole number up to 1024"},
    {"process_id", PJRT_NamedValue_kInt64, "a whole number up to 1024"},
    {"asynchronous", PJRT_NamedValue_kBool, "true or false"},
    {"memory_fraction", PJRT_NamedValue_kFloat, "a number"},
    {"memory_fraction_policy", PJRT_NamedValue_kString, "text"},
    {"abort_collectives_timeout", PJRT_NamedValue_kString, "text"},
    {"visible_devices", PJRT_NamedValue_kInt64List, "a list such as [0 1]"}};

static bool read_integer(const char **at, int64_t *out)
{
    char *end = NULL;
    errno = 0;
    *out = strtoll(*at, &end, 10);
    const bool found = end != *at && errno == 0;
    *at = end;
    return found;
}

/* Such as [0 1], since commas divide the options themselves. */
static bool read_list(const char *at, ls_arena *arena, PJRT_NamedValue *out)
{
    int64_t *values = *at++ == '[' ? LS_NEW(arena, int64_t, strlen(at)) : NULL;
    size_t count = 0;
    while (values && read_integer(&at, &values[count]))
        count++;
    if (!values || strcmp(at, "]") != 0) return false;
    out->int64_array_value = values;
    out->value_size = count;
    return true;
}

static bool read_as(PJRT_NamedValue_Type type, const char *value, ls_arena *arena,
                    PJRT_NamedValue *out)
{
    double real = 0;
    out->type = type;
    switch (type) {
    case PJRT_NamedValue_kInt64: return read_integer(&value, &out->int64_value) && !*value;
    case PJRT_NamedValue_kBool:
        out->bool_value = strcmp(value, "true") == 0;
        return out->bool_value || strcmp(value, "false") == 0;
    case PJRT_NamedValue_kFloat:
        if (!ls_parse_number(ls_text_of(value), &real)) return false;
        out->float_value = (float)real;
        return true;
    case PJRT_NamedValue_kInt64List: return read_list(value, arena, out);
    case PJRT_NamedValue_kString: break;
    }
    out->string_value = value;
    out->value_size = strlen(value);
    return true;
}

static ls_status read_known(const known_option *known, const char *value, ls_arena *arena,
                            PJRT_NamedValue *out, ls_error *err)
{
    const bool fits = read_as(known->type, value, arena, out) &&
                      (known->type != PJRT_NamedValue_kInt64 ||
                       (out->int64_value >= 0 && out->int64_value <= LARGEST_COUNT));
    LS_TRY(ls_arena_check(arena, err));
    return fits ? LS_OK : ls_refuse(err, "--pjrt-option %s takes %s", known->name, known->takes);
}

ls_status ls_plugin_option(const char *text, ls_arena *arena, PJRT_NamedValue *out, ls_error *err)
{
    static const PJRT_NamedValue_Type guesses[] = {
        PJRT_NamedValue_kInt64, PJRT_NamedValue_kBool, PJRT_NamedValue_kFloat,
        PJRT_NamedValue_kInt64List, PJRT_NamedValue_kString};
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return ls_refuse(err, "--pjrt-option takes KEY=VALUE, not '%.60s'", text);
    *out = (PJRT_NamedValue){PJRT_NamedValue_STRUCT_SIZE, NULL, text, (size_t)(equals - text),
                             .value_size = 1};
    for (size_t i = 0; i < LS_COUNT(known_options); i++)
        if (ls_text_is_word(ls_option_name(out), known_options[i].name))
            return read_known(&known_options[i], equals + 1, arena, out, err);
    for (size_t i = 0; i < LS_COUNT(guesses); i++)
        if (read_as(guesses[i], equals + 1, arena, out)) break;
    return ls_arena_check(arena, err);
}

ls_status ls_plugin_option_list(const char *text, ls_arena *arena, PJRT_NamedValue **out,
                                size_t *count, ls_error *err)
{
    PJRT_NamedValue *list = *out = LS_NEW(arena, PJRT_NamedValue, strlen(text) + 1);
    *count = 0;
    if (!list) return ls_fail_memory(err);
    for (; *text; text += *text == ',') {
        const char *one = ls_arena_text(arena, text, strcspn(text, ","));
        if (!one) return ls_fail_memory(err);
        text += strlen(one);
        PJRT_NamedValue option;
        LS_TRY(ls_plugin_option(one, arena, &option, err));
        size_t at = 0;
        while (at < *count && !ls_text_equal(ls_option_name(&list[at]), ls_option_name(&option)))
            at++;
        list[at] = option;
        *count += at == *count;
    }
    return LS_OK;
}
