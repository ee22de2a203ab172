#include "support/testing.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/math/random.h"

ls_error err;

static ls_arena scratch;
static const char *scratch_directory;
static ls_buffer jobs;

void fail_at(const char *file, int line, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vprint_error(format, values);
    va_end(values);
    print_error("\n");
    _fail(file, line);
    abort();
}

void check_refused(ls_status got, ls_status wanted, const char *text, const char *file, int line)
{
    if (got != wanted || err.status != wanted || !strstr(err.message, text))
        fail_at(file, line, "wanted status %d and '%s', got %d and '%s'", wanted, text, got,
                got == LS_OK ? "" : err.message);
}

void check_close(double got, double wanted, double tolerance, const char *what, const char *file,
                 int line)
{
    if (!(fabs(got - wanted) <= tolerance * (1 + fabs(wanted))))
        fail_at(file, line, "%s is %.10g, not %.10g", what, got, wanted);
}

void *scratch_memory(size_t count, size_t size)
{
    void *memory = ls_arena_alloc(&scratch, count, size);
    REQUIRE(memory);
    return memory;
}

const char *scratch_path(const char *name)
{
    if (!scratch_directory) {
        const char *parent = getenv("TMPDIR");
        char *pattern = ls_arena_format(&scratch, "%s/lockstep-XXXXXX", parent ? parent : "/tmp");
        REQUIRE(pattern && mkdtemp(pattern));
        scratch_directory = pattern;
    }
    const char *path = ls_arena_format(&scratch, "%s/%s", scratch_directory, name);
    REQUIRE(path);
    return path;
}

const char *scratch_file(const char *name, const void *bytes, size_t size)
{
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    const size_t written = fwrite(bytes, 1, size, file);
    REQUIRE(fclose(file) == 0 && written == size);
    return path;
}

const char *scratch_text(const char *name, const char *text)
{
    return scratch_file(name, text, strlen(text));
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

void remove_tree(const char *path)
{
    (void)nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

int remove_scratch(void **state)
{
    (void)state;
    if (scratch_directory) remove_tree(scratch_directory);
    scratch_directory = NULL;
    ls_arena_release(&scratch);
    for (size_t i = 0; i < jobs.size / sizeof(ls_job *); i++)
        ls_job_destroy(((const ls_job **)jobs.data)[i]);
    ls_buffer_release(&jobs);
    return 0;
}

ls_settings *settings_of(const char *first, ...)
{
    ls_settings *settings = ls_settings_create();
    REQUIRE(settings);
    va_list words;
    va_start(words, first);
    for (const char *word = first; word; word = va_arg(words, const char *)) {
        char name[64];
        const size_t length = strcspn(word, "=");
        (void)snprintf(name, sizeof name, "%.*s", (int)length, word);
        ls_settings_set(settings, name, word + length + 1);
    }
    va_end(words);
    return settings;
}

void set_json(ls_settings *settings, const char *name, const json_t *value)
{
    if (!value) return;
    char *text = json_is_string(value) ? strdup(json_string_value(value))
                                       : json_dumps(value, JSON_ENCODE_ANY);
    const ls_setting *setting = ls_setting_named(name);
    REQUIRE(text && setting);
    const bool plain_list = json_is_array(value) && setting->type < LS_SETTING_JSON;
    if (plain_list) text[strlen(text) - 1] = '\0';
    ls_settings_set(settings, name, text + plain_list);
    free(text);
}

const ls_job *job_from(ls_job_inputs inputs)
{
    const ls_job *job = NULL;
    OK(ls_job_resolve(&inputs, &job, &err));
    REQUIRE(ls_buffer_append(&jobs, (const void *)&job, sizeof(ls_job *)));
    return job;
}

json_t *load_golden(const char *name)
{
    json_error_t mistake;
    json_t *golden = json_load_file(ls_arena_format(&scratch, GOLDEN_DIR "/%s", name), 0, &mistake);
    if (!golden) FAIL("%s: %s", name, mistake.text);
    return golden;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the list
static size_t collect(const json_t *nested, float *values)
{
    if (!json_is_array(nested)) {
        if (values) *values = (float)json_number_value(nested);
        return json_is_number(nested);
    }
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(nested); i++)
        count += collect(json_array_get(nested, i), values ? values + count : NULL);
    return count;
}

float *flatten(const json_t *nested, size_t *count)
{
    const size_t total = collect(nested, NULL);
    REQUIRE(total > 0);
    float *values = scratch_memory(total, sizeof *values);
    (void)collect(nested, values);
    if (count) *count = total;
    return values;
}

size_t roll(dice *from, size_t sides)
{
    const ls_random_key key = ls_random_key_for(from->seed, LS_FOR_GENERATED_DATA, 0);
    return ls_random(key, from->rolls++, 0).v[0] % sides;
}

float roll_float(dice *from)
{
    return ls_random_uniform(ls_random_key_for(from->seed, LS_FOR_GENERATED_DATA, 1),
                             from->rolls++);
}

size_t sweep_stride(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(UNDER_EMULATOR)
    return getenv("LOCKSTEP_TEST_FULL") ? 1 : 5;
#else
    return 1;
#endif
}
