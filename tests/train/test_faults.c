/* The linker sends the library's allocations and writes through here, to count or fail them. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "store/model_dir.h"

#include "train/session.h"

#include "support/sample.h"

typedef struct fault {
    atomic_size_t calls, failing; /* the call to fail, from 1; 0 for none */
} fault;

static fault memory, disk;

static bool strikes(fault *kind, int cause)
{
    if (atomic_fetch_add(&kind->calls, 1) + 1 != atomic_load(&kind->failing)) return false;
    errno = cause;
    return true;
}

static void arm(fault *kind, size_t failing)
{
    atomic_store(&kind->calls, 0);
    atomic_store(&kind->failing, failing);
}

// NOLINTBEGIN: the linker dictates these names
#define WRAP(result, name, parameters, arguments, kind, cause, failure)   \
    result __real_##name parameters;                                      \
    result __wrap_##name parameters;                                      \
    result __wrap_##name parameters                                       \
    {                                                                     \
        return strikes(&kind, cause) ? failure : __real_##name arguments; \
    }

WRAP(void *, malloc, (size_t a), (a), memory, ENOMEM, NULL)
WRAP(void *, calloc, (size_t a, size_t b), (a, b), memory, ENOMEM, NULL)
WRAP(void *, realloc, (void *a, size_t b), (a, b), memory, ENOMEM, NULL)
WRAP(int, posix_memalign, (void **a, size_t b, size_t c), (a, b, c), memory, ENOMEM, ENOMEM)
WRAP(void *, mmap, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f), memory,
     ENOMEM, MAP_FAILED)
WRAP(ssize_t, pwrite, (int a, const void *b, size_t c, off_t d), (a, b, c, d), disk, ENOSPC, -1)
WRAP(int, renameat, (int a, const char *b, int c, const char *d), (a, b, c, d), disk, ENOSPC, -1)

/* Thousands of real syncs would take most of the test's time. */
int __wrap_fsync(int descriptor);
int __wrap_fsync(int descriptor)
{
    (void)descriptor;
    return strikes(&disk, ENOSPC) ? -1 : 0;
}
// NOLINTEND

static ls_settings *job(const char *length)
{
    return SETTINGS("hidden_units=5", "batch_norm=true", "batch_size=32", "validation=0.2",
                    "threads=2", "label=y", length);
}

TEST(a_step_allocates_nothing)
{
    ls_data *data = sample_rows(0, SAMPLE_ROWS);
    ls_settings *settings = job("steps=100");
    ls_placement placement;
    ls_train_state lasting;
    ls_session session = {.cluster_ctx = &(ls_cluster_context){&placement}};
    arm(&memory, 0);
    OK(ls_placement_resolve(&job_of(settings)->placement, &placement, &err));
    OK(ls_train_state_open(&(ls_state_request){.settings = settings,
                                               .options = job_of(settings),
                                               .cluster_ctx = session.cluster_ctx,
                                               .data = data},
                           &lasting, &err));
    OK(ls_session_bind(&session, &lasting, false, &err));
    assert_true(atomic_load(&memory.calls) > 0);
    arm(&memory, 0);
    OK(ls_loop_run(session.loop, (ls_step_range){0, 100, 100}, NULL, NULL, &err));
    assert_int_equal(atomic_load(&memory.calls), 0);
    ls_session_unbind(&session);
    ls_train_state_release(&lasting);
    ls_placement_release(&placement);
    ls_settings_destroy(settings);
    ls_data_destroy(data);
}

static ls_status use_model(const char *directory, const ls_data *data)
{
    ls_model *model = NULL;
    ls_predictions *predictions = NULL;
    ls_status status = ls_model_load(directory, NULL, &model, &err);
    if (status == LS_OK) status = ls_model_evaluate(model, data, NULL, &err);
    if (status == LS_OK) status = ls_model_predict(model, data, &predictions, &err);
    ls_predictions_destroy(predictions);
    ls_model_destroy(model);
    return status;
}

/* Fails the first call, then the second, until a whole life cycle meets no fault. After each, the
 * run must still reach the weights of one that never failed. */
static void fail_each_call(fault *kind, ls_status expected, const ls_data *data)
{
    const char *directory = scratch_path("model");
    ls_report *wanted = NULL;
    OK(train_sample(job("steps=4"), scratch_path(kind == &disk ? "disk" : "memory"), data,
                    &wanted));
    size_t failing = 1, in_validation = 0;
    for (bool struck = true; struck; failing += sweep_stride()) {
        ls_settings *first = job("steps=2"), *second = job("steps=4");
        arm(kind, failing);
        ls_status status = train_sample(first, directory, data, NULL);
        if (status == LS_OK)
            status = train_sample(second, directory, data, NULL);
        else
            ls_settings_destroy(second);
        if (status == LS_OK) status = use_model(directory, data);
        struck = atomic_load(&kind->calls) >= failing;
        arm(kind, 0);
        if (status != LS_OK && (status != expected || !struck))
            FAIL("call %zu: %s", failing, err.message);
        if (status != LS_OK && strstr(err.message, "validation failed")) {
            in_validation++;
            REQUIRE(ls_has_checkpoint(directory));
            REQUIRE(strstr(err.message, " is saved") && strstr(err.message, "--memory"));
        }

        ls_report *got = NULL;
        OK(train_sample(job("steps=4"), directory, data, &got));
        assert_string_equal(ls_report_text(got, "weights_digest"),
                            ls_report_text(wanted, "weights_digest"));
        assert_true(ls_report_number(got, "model_step") == ls_report_number(wanted, "model_step"));
        assert_true(json_equal((const json_t *)ls_report_get(got, "curve"),
                               (const json_t *)ls_report_get(wanted, "curve")));
        ls_report_destroy(got);
        remove_tree(directory);
    }
    assert_true(failing > 20 && (in_validation > 0 || kind == &disk));
    ls_report_destroy(wanted);
}

TEST(a_failed_allocation_or_write_is_an_error_and_loses_nothing)
{
    ls_data *data = ls_data_create();
    ls_data_add_files(data,
                      scratch_text("in.csv", "x,c,y\n1,a,no\n2,a,no\n3,b,yes\n4,b,yes\n,a,no\n"));
    fail_each_call(&memory, LS_OUT_OF_MEMORY, data);
    fail_each_call(&disk, LS_IO_ERROR, data);
    ls_data_destroy(data);
}

RUN_TESTS(CASE(a_step_allocates_nothing),
          CASE(a_failed_allocation_or_write_is_an_error_and_loses_nothing))
