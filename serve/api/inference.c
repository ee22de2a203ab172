/* The Open Inference Protocol, with Triton's extension for binary tensors. */
#include <inttypes.h>

#include "api/outputs.h"
#include "api/scoring.h"
#include "rows/readers.h"

bool inference_server(const call *self)
{
    put_format(
        self->reply,
        "{\"name\":\"lockstep\",\"version\":\"%s\",\"extensions\":[\"binary_tensor_data\"]}\n",
        ls_version());
    return true;
}

bool inference_live(const call *self)
{
    put(self->reply, "{\"live\":true}\n");
    return true;
}

/* The server answers nothing until its models are loaded, so it is ready until it stops. */
static bool check_ready(const call *self)
{
    return !self->service->draining ||
           REFUSE_AS(self->why, STATUS_UNAVAILABLE, "the server is stopping");
}

bool inference_ready(const call *self)
{
    put(self->reply, "{\"ready\":true}\n");
    return check_ready(self);
}

bool inference_model_ready(const call *self)
{
    put_format(self->reply, "{\"name\":\"%s\",\"ready\":true}\n", self->exchange->model->name);
    return check_ready(self);
}

/* Leaves the object open. A size of 0 stands for any. */
static void begin_tensor(buffer *to, const char *name, element_type type, size_t rows, size_t width)
{
    static const char *const datatypes[] = {"FP32", "FP64", "INT64", "BYTES"};
    put(to, "{\"name\":");
    put_string(to, name);
    put_format(to, ",\"datatype\":\"%s\",\"shape\":[%ld,%ld]", datatypes[type],
               rows > 0 ? (long)rows : -1, width > 0 ? (long)width : -1);
}

bool inference_model(const call *self)
{
    const servable *model = self->exchange->model;
    buffer *to = self->reply;
    lineup all;
    if (!registry_list(self->service->models, &all)) return REFUSE_MEMORY(self->why);
    put_format(to, "{\"name\":\"%s\",\"platform\":\"lockstep_safetensors\",\"versions\":[",
               model->name);
    for (size_t i = 0, listed = 0; i < all.count; i++)
        if (strcmp(all.list[i]->name, model->name) == 0)
            put_format(to, "%s\"%" PRIu64 "\"", listed++ > 0 ? "," : "", all.list[i]->version);
    lineup_release(&all);
    put(to, "],\"inputs\":[");
    for (size_t i = 0; i < model->takes.input_count; i++) {
        const model_input *input = &model->takes.inputs[i];
        put_comma(to, i);
        begin_tensor(to, input->name.bytes, input_type(input), 0, input->width);
        put(to, "}");
    }
    put(to, "],\"outputs\":[");
    for (size_t i = 0; i < model->takes.output_count; i++) {
        const model_output *output = &model->takes.outputs[i];
        put_comma(to, i);
        begin_tensor(to, output->name, output_type(output), 0, output->width);
        put(to, "}");
    }
    put(to, "]}\n");
    return true;
}

typedef struct wanted_output {
    const model_output *output;
    bool is_binary;
} wanted_output;

typedef struct request {
    const token *id, *inputs;
    span binary;
    wanted_output *wanted; /* with room for all of the model's */
    size_t wanted_count;
} request;

static bool read_flag(const token *owner, const char *name, bool fallback)
{
    const token *flag = token_member(token_member(owner, "parameters"), name);
    return token_is(flag, TOKEN_BOOLEAN) ? span_is(token_text(flag), "true") : fallback;
}

static bool add_wanted(const call *self, const token *asked, bool all_binary, request *to)
{
    const token *name = token_member(asked, "name");
    if (!token_is(name, TOKEN_STRING)) return REFUSE(self->why, "each output needs a name");
    const servable *model = self->exchange->model;
    const model_output *output = signature_output(&model->takes, token_text(name));
    if (!output)
        return REFUSE(self->why, "the model has no output '%.*s'; GET /v2/models/%s lists them",
                      QUOTED(token_text(name)), model->name);
    if (token_member(token_member(asked, "parameters"), "classification"))
        return REFUSE(self->why, "there is no classification extension; ask for 'classes' instead");
    for (size_t i = 0; i < to->wanted_count; i++)
        if (to->wanted[i].output == output)
            return REFUSE(self->why, "the output '%s' is asked for twice", output->name);
    to->wanted[to->wanted_count++] =
        (wanted_output){output, read_flag(asked, "binary_data", all_binary)};
    return true;
}

static bool read_wanted(const call *self, const token *root, request *to)
{
    const signature *gives = &self->exchange->model->takes;
    const token *asked = token_member(root, "outputs");
    const bool all_binary = read_flag(root, "binary_data_output", false);
    if (asked && asked->kind != TOKEN_ARRAY) return REFUSE(self->why, "'outputs' must be a list");
    to->wanted = calloc(gives->output_count, sizeof *to->wanted);
    if (!to->wanted) return REFUSE_MEMORY(self->why);
    if (!asked || asked->size == 0) {
        for (; to->wanted_count < gives->output_count; to->wanted_count++)
            to->wanted[to->wanted_count] =
                (wanted_output){&gives->outputs[to->wanted_count], all_binary};
        return true;
    }
    FOR_EACH_ITEM (each, asked)
        if (!add_wanted(self, each, all_binary, to)) return false;
    return true;
}

static bool read_request(const call *self, request *out)
{
    const span body = self->exchange->body;
    const char *header = self->exchange->json_length;
    uint64_t length = body.length;
    if (header && (!span_to_count(span_of(header), &length) || length > body.length))
        return REFUSE(self->why,
                      "Inference-Header-Content-Length must count the bytes of the body's JSON");
    const token *root = read_tokens(self->json, (span){body.bytes, length}, self->why);
    if (!root) return false;
    out->id = token_member(root, "id");
    out->inputs = token_member(root, "inputs");
    out->binary = (span){body.bytes + length, body.length - length};
    if (out->id && out->id->kind != TOKEN_STRING)
        return REFUSE(self->why, "the id must be a string");
    return read_wanted(self, root, out);
}

static bool read_rows(batch *to, const void *context)
{
    const request *from = context;
    return read_tensors(to, from->inputs, from->binary);
}

static void put_tensor(buffer *to, buffer *binary, const ls_predictions *scores,
                       wanted_output wanted)
{
    const model_output *output = wanted.output;
    const size_t rows = ls_predictions_rows(scores), before = binary->size;
    begin_tensor(to, output->name, output_type(output), rows, output->width);
    if (wanted.is_binary) {
        for (size_t row = 0; row < rows; row++)
            put_output_binary(binary, scores, output, row);
        put_format(to, ",\"parameters\":{\"binary_data_size\":%zu}}", binary->size - before);
        return;
    }
    put(to, ",\"data\":[");
    for (size_t row = 0; row < rows; row++) {
        put_comma(to, row);
        put_output_json(to, scores, output, row);
    }
    put(to, "]}");
}

static void put_reply(const call *self, const request *asked, const ls_predictions *scores)
{
    const servable *model = self->exchange->model;
    buffer *to = self->reply, binary = {0};
    put_format(to, "{\"model_name\":\"%s\",\"model_version\":\"%" PRIu64 "\",", model->name,
               model->version);
    if (asked->id) {
        put(to, "\"id\":");
        put_quoted(to, token_text(asked->id));
        put(to, ",");
    }
    put(to, "\"outputs\":[");
    for (size_t i = 0; i < asked->wanted_count; i++) {
        put_comma(to, i);
        put_tensor(to, &binary, scores, asked->wanted[i]);
    }
    put(to, "]}\n");
    if (binary.size > 0) {
        self->exchange->reply_type = "application/octet-stream";
        self->exchange->reply_json_length = to->size;
        put_bytes(to, binary.bytes, binary.size);
    }
    to->failed |= binary.failed;
    buffer_release(&binary);
}

bool inference_infer(const call *self)
{
    request asked = {0};
    ls_predictions *scores =
        read_request(self, &asked) ? score_request(self, read_rows, &asked) : NULL;
    const bool scored = scores != NULL;
    if (scored) put_reply(self, &asked, scores);
    ls_predictions_destroy(scores);
    free(asked.wanted);
    return scored;
}
