#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "csv.h"
#include "print.h"

static ls_status refuse_overwrite(const char *path, const ls_data *data, ls_error *err)
{
    struct stat output;
    const bool exists = stat(path, &output) == 0;
    if (exists && !S_ISREG(output.st_mode)) return LS_OK;
    const char *harm = NULL;
    if (exists && ls_data_reads_file(data, path))
        harm = "would overwrite an input";
    else if (ls_is_model(path))
        harm = exists ? "would overwrite a model or a checkpoint" : "is a name for a model";
    else if (ls_belongs_to_model(path))
        harm = "would overwrite a file of a model directory";
    if (!harm) return LS_OK;
    return fail(err, LS_INVALID_ARGUMENT, "--output %s %s; write somewhere else", path, harm);
}

/* A file is written beside its target and renamed, so a failure leaves the old one. A device or a
 * pipe is written directly. */
static ls_status write_file(const char *path, const ls_predictions *predictions, csv_style style,
                            size_t *guarded, ls_error *err)
{
    struct stat old;
    const bool exists = stat(path, &old) == 0, direct = exists && !S_ISREG(old.st_mode);
    char resolved[PATH_MAX], draft[PATH_MAX + 32];
    const char *target = exists && realpath(path, resolved) ? resolved : path;
    (void)snprintf(draft, sizeof draft, "%s.%ld.partial", target, (long)getpid());
    FILE *file = direct ? fopen(path, "w") : fopen(draft, "wx");
    if (!file) return fail(err, LS_IO_ERROR, "cannot write %s: %s", path, strerror(errno));
    if (exists && !direct) (void)fchmod(fileno(file), old.st_mode & 0777);

    *guarded = write_predictions(file, predictions, style);
    bool written = fflush(file) == 0 && !ferror(file) && (direct || fsync(fileno(file)) == 0);
    written = fclose(file) == 0 && written;
    if (written && (direct || rename(draft, target) == 0)) return LS_OK;
    const int cause = errno;
    if (!direct) (void)unlink(draft);
    return fail(err, LS_IO_ERROR, "cannot write %s: %s", path, strerror(cause));
}

static ls_status write_result(const arguments *args, const char *path,
                              const ls_predictions *predictions, ls_error *err)
{
    const csv_style style = {has(args, OPTION_LOGITS), has(args, OPTION_RAW)};
    const char *repeated = repeated_column(predictions, style);
    if (repeated)
        return fail(err, LS_INVALID_ARGUMENT,
                    "--keep would give the output two columns named '%s'; leave it out, or rename "
                    "it in the data",
                    repeated);
    size_t guarded = 0;
    if (!path) guarded = write_predictions(stdout, predictions, style);
    if (path && write_file(path, predictions, style, &guarded, err) != LS_OK) return err->status;
    if (guarded > 0)
        (void)fprintf(
            stderr,
            "lockstep: note: an apostrophe now starts %zu cell%s that a spreadsheet would "
            "run as a formula; --raw turns this off\n",
            guarded, guarded == 1 ? "" : "s");
    const ls_report *unseen = ls_predictions_unseen(predictions);
    if (!has(args, OPTION_QUIET)) print_unseen(stderr, "lockstep: note: ", unseen);
    if (!has(args, OPTION_JSON)) return LS_OK;
    (void)printf("{\"examples\": %zu%s", ls_predictions_rows(predictions),
                 unseen ? ", \"unseen\": " : "");
    if (unseen && print_json(unseen, err) != LS_OK) return err->status;
    (void)puts("}");
    return LS_OK;
}

ls_status run_predict(const arguments *args, ls_error *err)
{
    if (is_server(args)) return LS_OK; /* the workers hold the tables */
    const word_list outputs = args->own[OPTION_OUTPUT];
    const char *path = outputs.count > 0 ? outputs.words[outputs.count - 1] : NULL;
    if (path && strcmp(path, "-") == 0) path = NULL;
    if (!path && has(args, OPTION_JSON))
        return fail(err, LS_INVALID_ARGUMENT, "predictions are CSV, so --json needs --output FILE");
    ls_model *model = NULL;
    ls_data *data = NULL;
    ls_predictions *predictions = NULL;
    ls_status status = open_model_and_data(args, &model, &data, err);
    if (status == LS_OK && path && is_chief(args)) status = refuse_overwrite(path, data, err);
    if (status == LS_OK) status = ls_model_predict(model, data, &predictions, err);
    if (status == LS_OK && is_chief(args)) status = write_result(args, path, predictions, err);
    ls_predictions_destroy(predictions);
    ls_data_destroy(data);
    ls_model_destroy(model);
    return status;
}
