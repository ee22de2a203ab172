/* One feature column of an imported graph, beside what the job says of it. */
#include <float.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "data/columns/declared.h"
#include "data/values/hash.h"
#include "import/graph.h"

typedef struct pair {
    ls_tf_model *model;
    const char *name; /* of the outermost column */
    json_t *given, *found;
} pair;

static const char *const scale_keys[] = {"normalizer", "mean", "deviation", "clip", "knots"};

static ls_status put(json_t *column, const char *key, json_t *value, ls_error *err)
{
    return json_object_set_new(column, key, value) == 0 ? LS_OK : ls_fail_memory(err);
}

static bool lies_within(const char *path, const char *directory)
{
    char file[PATH_MAX], top[PATH_MAX];
    return realpath(path, file) && realpath(directory, top) &&
           strncmp(file, top, strlen(top)) == 0 && file[strlen(top)] == '/';
}

/* An untrusted graph could name any file, whose lines the new model would then hold. So one outside
 * the model's directory is read only to check words that the job already has. */
static ls_status read_vocabulary_file(const ls_tf_model *model, json_t *column, bool only_to_check,
                                      ls_error *err)
{
    const char *named = ls_json_text(column, "vocabulary_file"),
               *asset = ls_json_text(column, LS_TF_ASSET);
    if (!named) return LS_OK;
    const char *slash = strrchr(named, '/'), *directory = model->directory.text;
    const ls_path path = asset ? ls_path_in(ls_path_in(directory, "assets").text, asset)
                               : ls_path_in(directory, slash ? slash + 1 : named);
    const bool inside = lies_within(path.text, directory);
    ls_error why;
    ls_error_set(&why, LS_NOT_FOUND, "its words are in %s, which has not been copied to {file:%s}",
                 named, path.text);
    const char *file = inside ? path.text : named;
    if ((inside || only_to_check) && ls_is_plain_file(file)) {
        if (json_array_append_new(model->other_files, json_string_nocheck(file)) != 0)
            return ls_fail_memory(err);
        LS_TRY(put(column, "vocabulary_file", json_string_nocheck(file), err));
        const ls_status status = ls_inline_vocabulary(column, &why);
        if (status == LS_OK) return LS_OK;
        if (status == LS_OUT_OF_MEMORY) return ls_fail_memory(err);
    }
    (void)json_object_del(column, "vocabulary");
    (void)json_object_del(column, "vocabulary_file");
    (void)json_object_del(column, "vocabulary_size");
    LS_TRY(put(column, LS_TF_UNREAD, json_string("vocabulary"), err));
    return put(column, LS_TF_REASON, json_string(why.message), err);
}

static ls_status conflict(const pair *in, const char *key, const json_t *given, const json_t *found,
                          ls_error *err)
{
    const char *reads = ls_json_text(in->given, "key");
    ls_error what;
    ls_error_set(&what, LS_OK, "the '%s' of column '%s'", key, in->name);
    if (reads && strstr(in->name, "_X_")) ls_error_append(&what, ", for '%s',", reads);
    return ls_import_conflict(in->model, what.message, given, found, err);
}

/* What it means that the graph shows no such key. NULL if that means nothing. */
static json_t *absent_value(const pair *in, const char *key)
{
    if (strcmp(key, "max_norm") == 0) return json_null();
    if (strcmp(key, "num_oov_buckets") == 0) return json_integer(0);
    if (strcmp(key, "hash_key") == 0) return ls_json_count(LS_DEFAULT_HASH_KEY);
    return strcmp(key, "default_value") == 0 && ls_tf_column_is(in->found, "vocabulary")
               ? json_integer(-1)
               : NULL;
}

/* A key that agrees is taken from the job, so that the graph's spelling stays. */
static ls_status check_key(const pair *in, const char *key, ls_error *err)
{
    const json_t *given = json_object_get(in->given, key);
    json_t *found = json_incref(json_object_get(in->found, key));
    if (!found) found = absent_value(in, key);
    const bool unset = strcmp(key, "hash_key") == 0 && json_integer_value(given) == 0;
    ls_status status = LS_OK;
    if (given && found && !unset && !ls_import_agree(given, found))
        status = conflict(in, key, given, found, err);
    if (found) (void)json_object_del(in->given, key);
    json_decref(found);
    return status;
}

static bool gives_scale(const json_t *column)
{
    for (size_t i = 0; i < LS_COUNT(scale_keys); i++)
        if (json_object_get(column, scale_keys[i])) return true;
    return false;
}

typedef struct scaling {
    ls_normalizer normalizer;
    double mean, deviation, clip;
} scaling;

static ls_status read_scaling(const json_t *column, size_t width, ls_arena *arena, scaling *out,
                              ls_error *err)
{
    *out = (scaling){.deviation = 1, .clip = HUGE_VAL};
    LS_TRY(ls_column_number(column, "mean", -(double)FLT_MAX, &out->mean, err));
    LS_TRY(ls_column_number(column, "deviation", 1e-30, &out->deviation, err));
    LS_TRY(ls_column_number(column, "clip", 0, &out->clip, err));
    return ls_normalizer_parse(column, width, arena, &out->normalizer, err);
}

static double scaled(const scaling *by, size_t index, double x)
{
    const double y = (ls_normalize(&by->normalizer, index, x) - by->mean) / by->deviation;
    return fabs(y) > by->clip ? copysign(by->clip, y) : y;
}

/* One function has many spellings, so both are tried on numbers of every size. */
static ls_status compare_scalings(const pair *in, size_t width, const scaling both[2],
                                  ls_error *err)
{
    for (size_t index = 0; index < ls_min(width, 1024); index++) {
        for (int probe = -48; probe <= 48; probe++) {
            const double x = probe * ldexp(1, abs(probe) - 16), ours = scaled(&both[0], index, x),
                         theirs = scaled(&both[1], index, x);
            if (!isfinite(theirs) || fabs(ours - theirs) <= 1e-4 * (1 + fabs(theirs))) continue;
            return ls_fail(err, LS_CONFLICT,
                           "the job does not fit {file:%s}: column '%s' turns %g into %g in the "
                           "job, and into %g in the graph; leave out its 'normalizer', 'mean', "
                           "'deviation' and 'clip' to take the graph's",
                           in->model->graph.path, in->name, x, ours, theirs);
        }
    }
    return LS_OK;
}

/* Where the graph has no normalizer, the job's stands for arithmetic in the input function. */
static ls_status check_numbers(const pair *in, ls_error *err)
{
    size_t widths[2];
    LS_TRY(ls_column_width(in->given, &widths[0], err));
    LS_TRY(ls_column_width(in->found, &widths[1], err));
    const json_t *shape = json_object_get(in->given, "shape"),
                 *own = json_object_get(in->given, "normalizer");
    if (shape && widths[0] != widths[1])
        return ls_fail(err, LS_CONFLICT,
                       "the job does not fit {file:%s}: column '%s' has %zu values a row in the "
                       "job, and %zu in the graph",
                       in->model->graph.path, in->name, widths[0], widths[1]);
    if (!json_object_get(in->found, "normalizer") || !gives_scale(in->given)) return LS_OK;
    if (json_is_array(own) && json_array_size(own) == 0) {
        ls_tf_note(
            in->model,
            "column '%s' leaves out the graph's normalizer, so the data must have been through it",
            in->name);
        return LS_OK;
    }
    ls_arena arena = {0};
    scaling both[2];
    ls_status status = read_scaling(in->given, widths[1], &arena, &both[0], err);
    if (status == LS_OK) status = read_scaling(in->found, widths[1], &arena, &both[1], err);
    if (status == LS_OK) status = compare_scalings(in, widths[1], both, err);
    ls_arena_release(&arena);
    for (size_t i = 0; i < LS_COUNT(scale_keys); i++)
        (void)json_object_del(in->given, scale_keys[i]);
    return status;
}

/* The input function may have turned words into ids, and a cross hashes an id like an integer. */
static bool stands_for(const json_t *given, const json_t *found)
{
    if (ls_tf_column_is(found, "identity"))
        return ls_tf_column_is(given, "vocabulary") &&
               json_is_string(json_array_get(json_object_get(given, "vocabulary"), 0));
    return ls_tf_column_is(given, "identity") && ls_tf_column_is(found, "raw") &&
           ls_json_text_is(found, "dtype", "int64") &&
           ls_json_text_is(found, LS_TF_FED_AS, "sparse");
}

static void note_what_is_taken(const pair *in)
{
    static const char *const keys[] = {"vocabulary",    "num_oov_buckets", "boundaries",
                                       "default_value", "hash_key",        "max_norm",
                                       "combiner",      "trainable",       "normalizer"};
    for (size_t i = 0; i < LS_COUNT(keys); i++)
        if (json_object_get(in->found, keys[i]) && !json_object_get(in->given, keys[i]) &&
            !ls_json_text_is(in->found, keys[i], "mean") &&
            !(strcmp(keys[i], "normalizer") == 0 && gives_scale(in->given)))
            ls_tf_note(in->model, "column '%s' takes its '%s' from the graph", in->name, keys[i]);
}

static void accept_unread(const pair *in)
{
    const char *key = ls_json_text(in->found, LS_TF_UNREAD);
    if (!key || !(strcmp(key, "normalizer") == 0 ? gives_scale(in->given)
                                                 : json_object_get(in->given, key) != NULL))
        return;
    ls_tf_note(in->model, "the '%s' of column '%s' is taken from the job unchecked, since %s", key,
               in->name, ls_json_text(in->found, LS_TF_REASON));
    (void)json_object_del(in->found, LS_TF_UNREAD);
}

ls_status ls_import_merge_column(ls_tf_model *model, const char *name, json_t *given, json_t *found,
                                 ls_error *err)
{
    static const char *const checked[] = {
        "type",          "dtype",    "vocabulary", "num_oov_buckets", "num_buckets", "boundaries",
        "default_value", "hash_key", "dimension",  "combiner",        "max_norm"};
    const pair in = {.model = model, .name = name, .given = given, .found = found};
    LS_TRY(read_vocabulary_file(model, found, json_object_get(given, "vocabulary") != NULL, err));
    const bool replaces = ls_json_text_is(found, LS_TF_UNREAD, "type") || stands_for(given, found);
    if (replaces && ls_tf_column_is(given, "vocabulary") && !json_object_get(found, LS_TF_UNREAD))
        ls_tf_note(model,
                   "the 'vocabulary' of column '%s' is taken from the job unchecked, since the "
                   "graph is fed ids",
                   name);
    accept_unread(&in);
    if (replaces) {
        (void)json_object_clear(found);
        return json_object_update(found, given) == 0 ? LS_OK : ls_fail_memory(err);
    }
    note_what_is_taken(&in);
    for (size_t i = 0; i < LS_COUNT(checked); i++)
        LS_TRY(check_key(&in, checked[i], err));
    if (ls_tf_column_is(found, "numeric") || ls_tf_column_is(found, "bucketized"))
        LS_TRY(check_numbers(&in, err));
    for (void *each = json_object_iter(given); each; each = json_object_iter_next(given, each)) {
        const char *key = json_object_iter_key(each);
        if (strcmp(key, "of") != 0 && strcmp(key, "keys") != 0)
            LS_TRY(put(found, key, json_incref(json_object_iter_value(each)), err));
    }
    return LS_OK;
}

static bool has_word_with(const json_t *column, const char *text)
{
    const json_t *words = json_object_get(column, "vocabulary");
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        if (word && strstr(word, text)) return true;
    }
    return false;
}

/* A sparse tensor may hold any count of values, so only `inputs` can say that it holds one. Even
 * then a cross hashes it as it does a list. */
static bool holds_lists(const ls_job *job, const json_t *column)
{
    const char *key = ls_json_text(column, "key");
    if (ls_tf_column_is(column, "raw") && ls_json_text_is(column, LS_TF_FED_AS, "sparse"))
        return true;
    if (!key || ls_declared_for(&job->data, key).type != LS_UNDECLARED) return false;
    if (ls_tf_column_is(column, "numeric") || ls_tf_column_is(column, "bucketized"))
        return json_integer_value(json_object_get(column, "shape")) > 1;
    return json_object_get(column, LS_TF_FED_AS) &&
           !has_word_with(column, ls_list_separator(&job->data));
}

ls_status ls_import_finish_column(ls_tf_model *model, const ls_job *job, const char *name,
                                  json_t *column, ls_error *err)
{
    static const char *const marks[] = {LS_TF_REASON, LS_TF_FED_AS, LS_TF_ASSET};
    LS_TRY(read_vocabulary_file(model, column, false, err));
    const char *unread = ls_json_text(column, LS_TF_UNREAD);
    if (unread)
        return ls_refuse(err,
                         "{file:%s}: the '%s' of column '%s' cannot be read, since %s; give the "
                         "columns in the job, with that%s",
                         model->graph.path, unread, name, ls_json_text(column, LS_TF_REASON),
                         strcmp(unread, "normalizer") == 0
                             ? ", or with 'normalizer: []' and data that has been through it"
                             : "");
    if (!json_object_get(column, "separator") && holds_lists(job, column))
        LS_TRY(put(column, "separator", json_string(ls_list_separator(&job->data)), err));
    /* In a cross, the graph keeps no bound for an identity, and none is needed. */
    if (ls_tf_column_is(column, "identity") && !json_object_get(column, "num_buckets"))
        LS_TRY(put(column, "num_buckets", json_integer(INT32_MAX), err));
    for (size_t i = 0; i < LS_COUNT(marks); i++)
        (void)json_object_del(column, marks[i]);
    return LS_OK;
}
