/* usage: bench_gpu_train JOB ROWS COLUMN...
 * lockstep's part in gpu_check.py. Trains as the job file says, and prints the step and the time
 * after each loop. A column is a file of float32 values, and has the file's name. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "lockstep/lockstep.h"

static bool add_column(ls_data *data, const char *path, size_t rows)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    const size_t size = (size_t)lseek(file, 0, SEEK_END);
    void *values = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    (void)close(file);
    if (values == MAP_FAILED) return false;
    ls_data_add_floats(data, basename(path), values, rows, size / sizeof(float) / rows);
    return true;
}

static void print_progress(void *context, const ls_report *event)
{
    (void)context;
    if (strcmp(ls_report_text(event, "event"), "progress") != 0) return;
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    (void)printf("step %.0f %lld.%09ld\n", ls_report_number(event, "step"), (long long)now.tv_sec,
                 now.tv_nsec);
}

static ls_status train(const char *job, const ls_data *data, ls_error *err)
{
    ls_settings *settings = ls_settings_create();
    ls_estimator *estimator = NULL;
    ls_status status = ls_settings_load(settings, job, "train", NULL, err);
    if (status == LS_OK) status = ls_estimator_create(settings, &estimator, err);
    if (status == LS_OK) {
        ls_estimator_listen(estimator, print_progress, NULL);
        status = ls_estimator_train(estimator, data, NULL, NULL, err);
    }
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    return status;
}

int main(int argc, char **argv)
{
    const size_t rows = argc > 3 ? strtoul(argv[2], NULL, 10) : 0;
    if (rows == 0) {
        (void)fputs("usage: bench_gpu_train JOB ROWS COLUMN...\n", stderr);
        return 2;
    }
    ls_data *data = ls_data_create();
    bool done = true;
    for (int i = 3; done && i < argc; i++) {
        done = add_column(data, argv[i], rows);
        if (!done) perror(argv[i]);
    }
    ls_error err = {0};
    if (done && train(argv[1], data, &err) != LS_OK) {
        (void)fprintf(stderr, "%s\n", err.message);
        done = false;
    }
    ls_data_destroy(data);
    return !done;
}
