/* Fails the first allocation of a read, then the second, until a read meets no fault. */
#include "fuzz/targets.h"
#include "support/cells.h"

static size_t calls, failing;

// NOLINTBEGIN: the linker dictates these names
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size), *__wrap_realloc(void *old, size_t size);

void *__wrap_malloc(size_t size)
{
    return ++calls == failing ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return ++calls == failing ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
    return ++calls == failing ? NULL : __real_realloc(old, size);
}
// NOLINTEND

enum { REPORT_SIZE = 4096 };

static ls_status inspect(const char *path, size_t call_to_fail, char text[REPORT_SIZE])
{
    ls_data *data = ls_data_create();
    ls_data_add_files(data, path);
    ls_report *report = NULL;
    calls = 0;
    failing = call_to_fail;
    const ls_status status = ls_data_inspect(data, NULL, &report, &err);
    failing = 0;
    if (status == LS_OK) REQUIRE(ls_report_json(report, text, REPORT_SIZE) < REPORT_SIZE);
    ls_report_destroy(report);
    ls_data_destroy(data);
    return status;
}

static void fail_each_allocation(const char *path)
{
    char wanted[REPORT_SIZE], got[REPORT_SIZE];
    OK(inspect(path, 0, wanted));
    const size_t count = calls;
    REQUIRE(count > 20);
    for (size_t call = 1; call <= count; call++) {
        const ls_status status = inspect(path, call, got);
        if (status == LS_OK)
            assert_string_equal(got, wanted);
        else if (status != LS_OUT_OF_MEMORY)
            FAIL("%s, call %zu: %s", path, call, err.message);
    }
}

#define SEEDS GOLDEN_DIR "/../fuzz/inputs/"

TEST(a_failed_allocation_is_an_error_in_every_format)
{
    fail_each_allocation(scratch_text(
        "objects", "{\"a\": \"\\u00e9\", \"b\": {\"c\": [1, 2]}}\n{\"d\": true, \"a\": null}\n"));
    fail_each_allocation(scratch_text("arrays", "[[\"a\", \"b\"], [1, \"x,y\"], [2, \"z\"]]"));
    fail_each_allocation(seal_workbook(read_whole(SEEDS "xlsx/seed-book")));
    fail_each_allocation(SEEDS "archive/seed-zip");
    fail_each_allocation(SEEDS "archive/seed-tar-xz");
}

RUN_TESTS(CASE(a_failed_allocation_is_an_error_in_every_format))
