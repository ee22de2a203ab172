/* cmocka, and the checks and scratch files that many tests share. */
#ifndef TESTS_SUPPORT_TESTING_H
#define TESTS_SUPPORT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/arena.h"
#include "base/json.h"
#include "base/numbers.h"
#include "job/resolve/resolve.h"
#include "lockstep/lockstep.h"

#define RUN_TESTS(...)                                                   \
    int main(void)                                                       \
    {                                                                    \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                 \
        return cmocka_run_group_tests(tests, NULL, remove_scratch) != 0; \
    }

#define TEST(name) static void name(void **state __attribute__((unused)))
#define CASE(name) cmocka_unit_test(name)

/* Ends the test. Unlike cmocka's, it tells static analysis so. */
_Noreturn void fail_at(const char *file, int line, const char *format, ...) LS_PRINTF(3, 4);
#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define REQUIRE(condition) ((condition) ? (void)0 : FAIL("%s", #condition))

/* The error that the two macros below read. */
extern ls_error err;

#define OK(call) ((call) == LS_OK ? (void)0 : FAIL("%s: %s", #call, err.message))

/* The call fails with this status, and a message that contains this text. */
#define REFUSED(call, status, text) check_refused(call, status, text, __FILE__, __LINE__)
void check_refused(ls_status got, ls_status wanted, const char *text, const char *file, int line);

/* |got - wanted| <= tolerance × (1 + |wanted|) */
#define CLOSE(got, wanted, tolerance) \
    check_close((double)(got), (double)(wanted), tolerance, #got, __FILE__, __LINE__)
void check_close(double got, double wanted, double tolerance, const char *what, const char *file,
                 int line);

/* A path in a directory that is removed when the tests end. The string lasts as long. */
const char *scratch_path(const char *name);
const char *scratch_file(const char *name, const void *bytes, size_t size);
const char *scratch_text(const char *name, const char *text);
void remove_tree(const char *path);
int remove_scratch(void **state);

/* Zeroed memory that lasts until the tests end. */
void *scratch_memory(size_t count, size_t size);

/* Settings from "name=value" words, up to a NULL. */
ls_settings *settings_of(const char *first, ...);
#define SETTINGS(...) settings_of(__VA_ARGS__, NULL)

/* Sets a value that is JSON already. */
void set_json(ls_settings *settings, const char *name, const json_t *value);

/* A job that lasts until the tests end. The second is of the settings alone, which may be NULL. */
const ls_job *job_from(ls_job_inputs inputs);
static inline const ls_job *job_of(const ls_settings *settings)
{
    return job_from((ls_job_inputs){.settings = settings});
}

json_t *load_golden(const char *name);

/* The numbers of a nested list, in order, in scratch memory. */
float *flatten(const json_t *nested, size_t *count);

/* A seeded generator for the tests' own choices. */
typedef struct dice {
    uint64_t seed, rolls;
} dice;

size_t roll(dice *from, size_t sides);
float roll_float(dice *from); /* in (-1, 1) */

/* A long sweep takes every case, or every fifth under a sanitizer or an emulator unless
 * LOCKSTEP_TEST_FULL is set. */
size_t sweep_stride(void);

#endif
