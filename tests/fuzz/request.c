#include "request.h"

#include <assert.h>
#include <unistd.h>

#include "api/metrics.h"
#include "api/routes.h"

static void check(ls_status status, const ls_error *err)
{
    if (status == LS_OK) return;
    (void)fprintf(stderr, "%s\n", err->message);
    abort();
}

/* With a column of each kind that the server treats in its own way. */
static void export_model(const char *path)
{
    ls_data *data = ls_data_create();
    ls_data_add_doubles(data, "x", (const double[]){1, 2, 3, 4}, 4, 1);
    ls_data_add_doubles(data, "pair", (const double[]){1, 2, 3, 4, 5, 6, 7, 8}, 4, 2);
    ls_data_add_text(data, "user.word", (const char *[]){"a", "b", "a", "b"}, 4, 1);
    ls_data_add_text(data, "tags", (const char *[]){"a|b", "b", "a", "a|b"}, 4, 1);
    ls_data_add_text(data, "y", (const char *[]){"no", "yes", "yes", "no"}, 4, 1);
    static const char *const options[][2] = {
        {"label", "y"}, {"list_separator", "|"}, {"hidden_units", "4"}, {"ensemble", "1"},
        {"folds", "1"}, {"validation", "0"},     {"steps", "1"},        {"threads", "1"}};
    ls_settings *settings = ls_settings_create();
    for (size_t i = 0; i < COUNT(options); i++)
        ls_settings_set(settings, options[i][0], options[i][1]);
    ls_error err;
    ls_estimator *estimator = NULL;
    ls_model *model = NULL;
    check(ls_estimator_create(settings, &estimator, &err), &err);
    check(ls_estimator_train(estimator, data, NULL, NULL, &err), &err);
    check(ls_estimator_model(estimator, NULL, &model, &err), &err);
    check(ls_model_export(model, path, "safetensors", NULL, &err), &err);
    ls_model_destroy(model);
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    ls_data_destroy(data);
}

static void hear_nothing(const void *context, serve_news kind, const char *text)
{
    (void)context, (void)kind, (void)text;
}

/* It lasts as long as the process. */
static const service *the_service(void)
{
    static const serve_options options = {.name = "model", .versions = 1, .max_rows = 100};
    static char path[] = P_tmpdir "/lockstep-fuzz-XXXXXX";
    static registry models = {path, &options, {hear_nothing}, PTHREAD_MUTEX_INITIALIZER};
    static metrics counts;
    static const service all = {&options, &models, &counts};
    if (models.current.count > 0) return &all;
    const int descriptor = mkstemp(path);
    assert(descriptor >= 0);
    (void)close(descriptor);
    export_model(path);
    ls_error err;
    check(registry_open(&models, &err), &err);
    (void)unlink(path);
    return &all;
}

static char *take_line(span *rest)
{
    const char *end = memchr(rest->bytes, '\n', rest->length);
    const size_t length = end ? (size_t)(end - rest->bytes) : rest->length;
    char *line = strndup(rest->bytes, length);
    assert(line);
    *rest = (span){rest->bytes + length + !!end, rest->length - length - !!end};
    return line;
}

/* Whatever the request held, a reply that claims to be JSON must be. */
static void check_reply(const exchange *done, json_reader *json)
{
    refusal why;
    const size_t length = done->reply_json_length > 0 ? done->reply_json_length : done->reply.size;
    assert(done->status < STATUS_FAULT);
    assert(strncmp(done->reply_type, "text/", 5) == 0 ||
           read_tokens(json, (span){done->reply.bytes, length}, &why));
}

bool request_accepts(const char *bytes, size_t size)
{
    span rest = {bytes, size};
    char *lines[4];
    for (size_t i = 0; i < COUNT(lines); i++)
        lines[i] = take_line(&rest);
    exchange each = {.method = lines[0],
                     .path = lines[1],
                     .content_type = lines[2],
                     .json_length = *lines[3] ? lines[3] : NULL,
                     .body = rest};
    json_reader *json = json_reader_create();
    assert(json);
    if (exchange_route(&each, the_service())) exchange_answer(&each, the_service(), json);
    check_reply(&each, json);
    const bool accepted = each.status == STATUS_OK;
    exchange_release(&each);
    json_reader_destroy(json);
    for (size_t i = 0; i < COUNT(lines); i++)
        free(lines[i]);
    return accepted;
}
