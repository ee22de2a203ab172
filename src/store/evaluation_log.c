#include "store/evaluation_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NAME "evaluations.jsonl"

bool ls_evaluation_log_has(const ls_evaluation_log *log, uint64_t step)
{
    return ls_dictionary_find(&log->steps, (ls_text){(const char *)&step, sizeof step}) >= 0;
}

static ls_status note_step(ls_evaluation_log *log, uint64_t step, ls_error *err)
{
    const ls_text key = {(const char *)&step, sizeof step};
    return ls_dictionary_add(&log->steps, key) >= 0 ? LS_OK : ls_fail_memory(err);
}

/* 0 for a line that is not ours. One that was cut short counts as later than any. */
static uint64_t step_of(const char *line)
{
    static const char opening[] = "{\"step\": ", middle[] = ", \"metrics\": ";
    if (strncmp(line, opening, strlen(opening)) != 0) return 0;
    char *rest = NULL;
    const uint64_t step = strtoull(line + strlen(opening), &rest, 10);
    if (strncmp(rest, middle, strlen(middle)) != 0) return 0;
    return strchr(rest, '\n') ? step : UINT64_MAX;
}

static ls_status read_lines(ls_evaluation_log *log, FILE *file, uint64_t last_step, ls_buffer *kept,
                            ls_error *err)
{
    ls_status status = LS_OK;
    char *line = NULL;
    size_t room = 0, ours = 0;
    for (ssize_t size = 0; status == LS_OK && (size = getline(&line, &room, file)) > 0;) {
        const uint64_t step = step_of(line);
        ours += step > 0;
        if (step > last_step || (step > 0 && ls_evaluation_log_has(log, step))) continue;
        status = ls_buffer_append(kept, line, (size_t)size) ? note_step(log, step, err)
                                                            : ls_fail_memory(err);
    }
    free(line);
    log->foreign = ours == 0 && kept->size > 0;
    if (status != LS_OK || feof(file)) return status;
    return ls_system_error(err, "read", ls_path_in(log->directory->path, NAME).text);
}

ls_status ls_evaluation_log_open(const ls_model_dir *directory, uint64_t step,
                                 ls_evaluation_log *log, ls_error *err)
{
    *log = (ls_evaluation_log){.directory = directory};
    const ls_path path = ls_path_in(directory->path, NAME);
    if (!ls_is_plain_file(path.text)) return LS_OK;
    FILE *file = fopen(path.text, "re");
    if (!file) return ls_system_error(err, "read", path.text);
    ls_buffer kept = {0};
    ls_status status = read_lines(log, file, step, &kept, err);
    (void)fclose(file);
    /* A new file even if all stays, so that later lines reach no copy that is linked to this. */
    if (status == LS_OK && !log->foreign)
        status = kept.size > 0 ? ls_model_dir_write(directory, NAME, kept.data, kept.size, err)
                               : ls_model_dir_remove(directory, NAME, err);
    ls_buffer_release(&kept);
    return status;
}

void ls_evaluation_log_close(ls_evaluation_log *log)
{
    ls_dictionary_release(&log->steps);
    *log = (ls_evaluation_log){0};
}

static ls_status append(const ls_model_dir *directory, const ls_buffer *line, ls_error *err)
{
    LS_TRY(ls_model_dir_check(directory, err));
    const ls_path path = ls_path_in(directory->path, NAME);
    int file = openat(directory->descriptor, NAME, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        file = ls_create_file_at(directory->descriptor, NAME, O_WRONLY, directory->access);
    if (file < 0) return ls_system_error(err, "write", path.text);
    const off_t end = lseek(file, 0, SEEK_END);
    ls_status status =
        end < 0 ? ls_system_error(err, "write", path.text)
                : ls_file_write_at(file, path.text, (uint64_t)end, line->data, line->size, err);
    if (status != LS_OK && end >= 0 && ftruncate(file, end) != 0)
        ls_error_append(err, "; its last line is cut short");
    if (close(file) != 0 && status == LS_OK) status = ls_system_error(err, "write", path.text);
    return status;
}

static int add_to_line(const char *bytes, size_t size, void *line)
{
    return ls_buffer_append(line, bytes, size) ? 0 : -1;
}

ls_status ls_evaluation_log_add(ls_evaluation_log *log, uint64_t step, json_t *metrics,
                                ls_error *err)
{
    if (log->foreign)
        return ls_fail(err, LS_CONFLICT,
                       "step %" PRIu64
                       " is not logged, as lockstep did not write {file:%s}; move that file",
                       step, ls_path_in(log->directory->path, NAME).text);
    json_t *entry = json_pack("{sI sO}", "step", (json_int_t)step, "metrics", metrics);
    ls_buffer line = {0};
    const bool whole =
        json_dump_callback(entry, add_to_line, &line, 0) == 0 && ls_buffer_append(&line, "\n", 1);
    const ls_status status = whole ? append(log->directory, &line, err) : ls_fail_memory(err);
    ls_buffer_release(&line);
    json_decref(entry);
    return status == LS_OK ? note_step(log, step, err) : status;
}
