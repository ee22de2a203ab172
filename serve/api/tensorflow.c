/* TensorFlow Serving's REST API. */
#include <inttypes.h>
#include <strings.h>

#include "api/outputs.h"
#include "api/scoring.h"
#include "rows/readers.h"

bool tensorflow_status(const call *self)
{
    const servable *model = self->exchange->model;
    lineup all;
    if (!registry_list(self->service->models, &all)) return REFUSE_MEMORY(self->why);
    put(self->reply, "{\"model_version_status\":[");
    for (size_t i = 0, listed = 0; i < all.count; i++) {
        const servable *each = all.list[i];
        if (strcmp(each->name, model->name) != 0 ||
            (self->exchange->names_version && each->version != model->version))
            continue;
        put_comma(self->reply, listed++);
        put_format(self->reply,
                   "{\"version\":\"%" PRIu64 "\",\"state\":\"AVAILABLE\","
                   "\"status\":{\"error_code\":\"OK\",\"error_message\":\"\"}}",
                   each->version);
    }
    put(self->reply, "]}\n");
    lineup_release(&all);
    return true;
}

static void put_tensor_info(buffer *to, const char *name, element_type type, size_t width)
{
    static const char *const dtypes[] = {"DT_FLOAT", "DT_DOUBLE", "DT_INT64", "DT_STRING"};
    put_string(to, name);
    put_format(to,
               ":{\"dtype\":\"%s\",\"tensor_shape\":{\"dim\":[{\"size\":\"-1\",\"name\":\"\"},"
               "{\"size\":\"%ld\",\"name\":\"\"}],\"unknown_rank\":false},\"name\":",
               dtypes[type], width > 0 ? (long)width : -1);
    put_string(to, name);
    put(to, "}");
}

bool tensorflow_metadata(const call *self)
{
    const servable *model = self->exchange->model;
    buffer *to = self->reply;
    put_format(to,
               "{\"model_spec\":{\"name\":\"%s\",\"signature_name\":\"\",\"version\":\"%" PRIu64
               "\"},\"metadata\":{\"signature_def\":{\"signature_def\":{\"serving_default\":{"
               "\"inputs\":{",
               model->name, model->version);
    for (size_t i = 0; i < model->takes.input_count; i++) {
        const model_input *input = &model->takes.inputs[i];
        put_comma(to, i);
        put_tensor_info(to, input->name.bytes, input_type(input), input->width);
    }
    put(to, "},\"outputs\":{");
    for (size_t i = 0; i < model->takes.output_count; i++) {
        const model_output *output = &model->takes.outputs[i];
        put_comma(to, i);
        put_tensor_info(to, output->name, output_type(output), output->width);
    }
    put(to, "},\"method_name\":\"tensorflow/serving/predict\"}}}}}\n");
    return true;
}

/* The one place where a request's rows are. */
typedef struct request {
    bool (*read_table)(batch *to, span body); /* for a body that is not JSON */
    span body;
    const token *context, *rows, *columns;
    size_t head; /* that its signature names, or else the first, as in an Estimator's export */
} request;

static bool read_rows(batch *to, const void *context)
{
    const request *from = context;
    if (from->read_table) return from->read_table(to, from->body);
    if (from->context && !read_json_context(to, from->context)) return false;
    return from->rows ? read_json_rows(to, from->rows) : read_json_columns(to, from->columns);
}

static bool is_usual_signature(span name)
{
    static const char *const usual[] = {"",        "serving_default", "predict",   "classify",
                                        "regress", "classification",  "regression"};
    (void)span_take(&name, "tensorflow/serving/");
    for (size_t i = 0; i < COUNT(usual); i++)
        if (span_is(name, usual[i])) return true;
    return false;
}

static bool find_head(const call *self, const token *signature_name, size_t *out)
{
    if (!signature_name) return true;
    if (signature_name->kind != TOKEN_STRING)
        return REFUSE(self->why, "the signature_name must be a string");
    const ls_report *heads = ls_report_get(self->exchange->model->takes.report, "heads");
    for (*out = 0; *out < ls_report_count(heads); ++*out) {
        const char *name = ls_report_text(ls_report_at(heads, *out), "name");
        span rest = token_text(signature_name);
        if (name && span_take(&rest, name) && (rest.length == 0 || span_take(&rest, "/")) &&
            is_usual_signature(rest))
            return true;
    }
    *out = 0;
    if (is_usual_signature(token_text(signature_name))) return true;
    return REFUSE(self->why, "the model has no signature '%.*s'; leave it out, or name a head",
                  QUOTED(token_text(signature_name)));
}

static bool has_type(const char *header, const char *type)
{
    return header && strcspn(header, "; ") == strlen(type) &&
           strncasecmp(header, type, strlen(type)) == 0;
}

/* Any other body is JSON, as curl -d calls its own a form. */
static bool read_request(const call *self, bool predicts, request *out)
{
    const char *type = self->exchange->content_type;
    *out = (request){.body = self->exchange->body};
    if (has_type(type, "text/csv")) out->read_table = read_csv;
    if (has_type(type, "application/vnd.apache.arrow.stream") ||
        has_type(type, "application/vnd.apache.arrow.file"))
        out->read_table = read_arrow;
    if (out->read_table) return true;
    const token *root = read_tokens(self->json, out->body, self->why);
    if (!root) return false;
    out->context = token_member(root, "context");
    out->rows = token_member(root, predicts ? "instances" : "examples");
    out->columns = predicts ? token_member(root, "inputs") : NULL;
    if (!out->rows == !out->columns)
        return REFUSE(self->why, "the request needs %s",
                      predicts
                          ? "either 'instances', a list of rows, or 'inputs', an object of columns"
                          : "'examples', a list of rows");
    return find_head(self, token_member(root, "signature_name"), &out->head);
}

static void put_by_row(buffer *to, const ls_predictions *scores, const signature *gives)
{
    put(to, "{\"predictions\":[");
    for (size_t row = 0; row < ls_predictions_rows(scores); row++) {
        put_comma(to, row);
        for (size_t i = 0; i < gives->output_count; i++) {
            put(to, i == 0 ? "{" : "],");
            put_string(to, gives->outputs[i].name);
            put(to, ":[");
            put_output_json(to, scores, &gives->outputs[i], row);
        }
        put(to, "]}");
    }
    put(to, "]}\n");
}

static void put_by_column(buffer *to, const ls_predictions *scores, const signature *gives)
{
    put(to, "{\"outputs\":{");
    for (size_t i = 0; i < gives->output_count; i++) {
        put_comma(to, i);
        put_string(to, gives->outputs[i].name);
        for (size_t row = 0; row < ls_predictions_rows(scores); row++) {
            put(to, row == 0 ? ":[[" : "],[");
            put_output_json(to, scores, &gives->outputs[i], row);
        }
        put(to, "]]");
    }
    put(to, "}}\n");
}

bool tensorflow_predict(const call *self)
{
    request asked;
    if (!read_request(self, true, &asked)) return false;
    ls_predictions *scores = score_request(self, read_rows, &asked);
    if (!scores) return false;
    (asked.columns ? put_by_column : put_by_row)(self->reply, scores,
                                                 &self->exchange->model->takes);
    ls_predictions_destroy(scores);
    return true;
}

static void put_classes(buffer *to, const ls_predictions *head, size_t row)
{
    for (size_t i = 0; i < ls_predictions_class_count(head); i++) {
        put(to, i == 0 ? "[[" : "],[");
        put_string(to, ls_predictions_class_name(head, i));
        put(to, ",");
        put_float(to, ls_predictions_values(head, row)[i]);
    }
    put(to, "]]");
}

/* A binary task gives its positive class's probability, as an Estimator's did. */
static void put_quantity(buffer *to, const ls_predictions *head, size_t row)
{
    if (ls_predictions_class_count(head) > 0)
        put_float(to, ls_predictions_values(head, row)[1]);
    else
        put_double(to, ls_predictions_quantities(head, row)[0]);
}

static bool give_results(const call *self, const request *asked,
                         void (*put_row)(buffer *, const ls_predictions *, size_t))
{
    ls_predictions *scores = score_request(self, read_rows, asked);
    if (!scores) return false;
    put(self->reply, "{\"results\":[");
    for (size_t row = 0; row < ls_predictions_rows(scores); row++) {
        put_comma(self->reply, row);
        put_row(self->reply, ls_predictions_head(scores, asked->head), row);
    }
    put(self->reply, "]}\n");
    ls_predictions_destroy(scores);
    return true;
}

static const ls_report *head_of(const call *self, const request *asked)
{
    return ls_report_at(ls_report_get(self->exchange->model->takes.report, "heads"), asked->head);
}

bool tensorflow_classify(const call *self)
{
    request asked;
    if (!read_request(self, false, &asked)) return false;
    if (ls_report_count(ls_report_get(head_of(self, &asked), "classes")) == 0)
        return REFUSE(self->why, "the model has no classes; use :regress or :predict");
    return give_results(self, &asked, put_classes);
}

bool tensorflow_regress(const call *self)
{
    request asked;
    if (!read_request(self, false, &asked)) return false;
    const ls_report *head = head_of(self, &asked);
    const bool has_classes = ls_report_count(ls_report_get(head, "classes")) > 0;
    if (has_classes ? !span_is(span_of(ls_report_text(head, "task")), "binary")
                    : ls_report_number(head, "values") != 1)
        return REFUSE(self->why, "the model gives several values for a row; use :predict");
    return give_results(self, &asked, put_quantity);
}
