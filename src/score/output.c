#include "lockstep/output.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text/text.h"
#include "data/columns/sides.h"
#include "model/source_files.h"
#include "remote/files.h"
#include "score/model.h"

/* The bytes by which a file is judged. */
enum { JUDGED_START = 1 << 16 };

struct ls_output {
    ls_atomic_file *atomic_file; /* NULL if the stream goes straight to its path */
    FILE *stream;
    bool is_html;
    char path[];
};

static bool is_label(const ls_heads *heads, ls_text name)
{
    for (size_t i = 0; i < heads->count; i++)
        if (heads->list[i].label && ls_text_alike(ls_text_of(heads->list[i].label), name))
            return true;
    return false;
}

static bool is_input(const ls_features *features, ls_text name)
{
    for (size_t i = 0; i < ls_dictionary_size(&features->keys); i++)
        if (ls_text_alike(ls_dictionary_at(&features->keys, i), name)) return true;
    return false;
}

/* Of a line that may be a header, or a row of JSON. Predictions may have the data's columns beside
 * their own. */
typedef struct line_facts {
    bool prediction, rank, score, label, input;
} line_facts;

static line_facts judge_line(char *line, const ls_spec *spec)
{
    line_facts has = {0};
    while (line) {
        const char *name = strsep(&line, ",;|\t\"\r");
        if (!*name) continue;
        has.prediction |= fnmatch("prediction?([_/]*)", name, FNM_EXTMATCH) == 0;
        has.rank |= strcmp(name, "rank") == 0;
        has.score |= strcmp(name, "score") == 0;
        has.label = has.label || is_label(&spec->heads, ls_text_of(name));
        has.input = has.input || is_input(&spec->features, ls_text_of(name));
    }
    return has;
}

/* What shows a file to be data, such as the training rows, whose path no model keeps. Predictions
 * are text, unlike Parquet, workbooks and anything compressed. */
static const char *harm_to_data(const char *path, const ls_spec *spec)
{
    enum { LINES_TO_HEADER = 101, LONGEST_CHARACTER = 4 };
    FILE *file = fopen(path, "re");
    if (!file) return NULL;
    char start[JUDGED_START];
    const size_t size = fread(start, 1, sizeof start - 1, file);
    (void)fclose(file);
    start[size] = '\0';
    const bool is_text =
        strlen(start) == size && ls_utf8_valid_length(start, size) + LONGEST_CHARACTER > size;
    char *rest = start + (ls_starts_with(ls_text_of(start), "\xef\xbb\xbf", 3) ? 3 : 0);
    for (size_t i = 0; rest && i < LINES_TO_HEADER; i++) {
        const line_facts has = judge_line(strsep(&rest, "\n"), spec);
        const bool recommends =
            ls_has_sides(&spec->job->data) && has.rank && has.score && !has.label;
        if ((has.prediction || recommends) && i == 0) return NULL;
        if (has.input) return has.label ? "would overwrite labelled data" : "would overwrite data";
    }
    return is_text ? NULL : "would overwrite a file that is not UTF-8 text";
}

static const char *harm_of_html(const char *old, const char *path)
{
    static const char doctype[] = "<!doctype html";
    const char *others = "*.@(pdf|png|jpg|svg|md|txt|csv|tsv|json|jsonl|parquet|docx|xlsx|gz|zip)";
    char start[sizeof doctype - 1];
    FILE *file = fopen(old, "re");
    const size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    const bool unreadable = !file && access(old, F_OK) == 0;
    if (file) (void)fclose(file);
    if (unreadable ||
        (size > 0 && !ls_text_is_word((ls_text){.bytes = start, .length = size}, doctype)))
        return "would overwrite a file that is not an HTML page";
    if (fnmatch(others, path, FNM_EXTMATCH | FNM_CASEFOLD) != 0) return NULL;
    return "names another format than the report's, which is .html";
}

/* `old` is a local path to what is there now. */
static const char *harm_of(const ls_output *output, const char *old, const ls_model *model,
                           const ls_data *data)
{
    const char *path = output->path;
    if (ls_data_reads_file(data, path)) return "would overwrite an input";
    if (ls_is_model(path))
        return access(old, F_OK) == 0 ? "would overwrite a model or a checkpoint"
                                      : "is a name for a model";
    if (ls_belongs_to_model(path)) return "would overwrite a file of a model directory";
    return output->is_html ? harm_of_html(old, path) : harm_to_data(old, &model->spec);
}

static ls_status check_target(const ls_output *output, const ls_model *model, const ls_data *data,
                              ls_error *err)
{
    ls_stand_in old;
    const ls_status status = ls_stand_in_open(&old, output->path, JUDGED_START, err);
    const char *harm = status == LS_OK ? harm_of(output, old.path, model, data) : NULL;
    ls_stand_in_close(&old);
    if (!harm) return status;
    return ls_refuse(err, "--output {file:%s} %s; write somewhere else", output->path, harm);
}

/* Whoever opened it has chosen whether to keep what it holds. */
static bool names_descriptor(const char *path)
{
    return fnmatch("@(/dev/stdout|/dev/stderr|/dev/fd/*|/proc/*/fd/*)", path, FNM_EXTMATCH) == 0;
}

static ls_status open_stream(ls_output *output, const ls_model *model, const ls_data *data,
                             ls_error *err)
{
    const char *path = output->path;
    struct stat facts;
    const bool special = stat(path, &facts) == 0 && !S_ISREG(facts.st_mode);
    if (!special) LS_TRY(check_target(output, model, data, err));
    if (!special && !names_descriptor(path)) {
        ls_access access = ls_model_access(model, path);
        ls_access_restrict_by_data(&access, data, path);
        LS_TRY(ls_open_for_writing(path, access, &output->atomic_file, err));
    }
    const int descriptor =
        output->atomic_file
            ? fcntl(ls_atomic_file_descriptor(output->atomic_file), F_DUPFD_CLOEXEC, 0)
            : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (descriptor >= 0) output->stream = fdopen(descriptor, "w");
    if (output->stream) return LS_OK;
    const ls_status status = ls_system_error(err, "write", path);
    if (descriptor >= 0) (void)close(descriptor);
    return status;
}

static ls_status create(const char *path, bool is_html, const ls_model *model, const ls_data *data,
                        ls_output **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!path || !model || !out) return ls_fail_null(err, "an argument");
    if (!*path) return ls_refuse(err, "the name of the file to write is empty");
    const size_t size = strlen(path) + 1;
    ls_output *output = calloc(1, sizeof *output + size);
    if (!output) return ls_fail_memory(err);
    memcpy(output->path, path, size);
    output->is_html = is_html;
    const ls_status status = open_stream(output, model, data, err);
    if (status == LS_OK)
        *out = output;
    else
        ls_output_destroy(output);
    return status;
}

ls_status ls_output_create(const char *path, const ls_model *model, const ls_data *data,
                           ls_output **out, ls_error *err)
{
    return create(path, false, model, data, out, err);
}

ls_status ls_output_create_html(const char *path, const ls_model *model, const ls_data *data,
                                ls_output **out, ls_error *err)
{
    return create(path, true, model, data, out, err);
}

FILE *ls_output_stream(const ls_output *output)
{
    return output ? output->stream : NULL;
}

ls_status ls_output_commit(ls_output *output, ls_error *err)
{
    if (!output) return ls_fail_null(err, "the output");
    if (fflush(output->stream) != 0 || ferror(output->stream))
        return ls_system_error(err, "write", output->path);
    return output->atomic_file ? ls_atomic_file_commit(output->atomic_file, err) : LS_OK;
}

void ls_output_destroy(ls_output *output)
{
    if (!output) return;
    if (output->stream) (void)fclose(output->stream);
    ls_atomic_file_destroy(output->atomic_file);
    free(output);
}
