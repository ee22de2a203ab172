/* A request and its reply, with nothing of sockets, and the handlers that turn one into the other.
 */
#ifndef SERVE_API_EXCHANGE_H
#define SERVE_API_EXCHANGE_H

#include "base/tokens.h"
#include "models/registry.h"

/* What the handlers share. Those that score use only the first two, as they run on any thread. */
typedef struct service {
    const serve_options *options;
    registry *models;
    struct metrics *metrics;
    bool is_loopback, draining;
} service;

typedef struct exchange {
    const char *method, *path;
    const char *host, *authorization, *content_type, *content_encoding; /* each may be NULL, */
    const char *json_length; /* as may this header of Triton's */
    span body;

    const struct route *route; /* NULL if the path names none */
    servable *model;           /* a reference, if the path names one */
    bool names_version;

    http_status status;
    const char *reply_type;
    buffer reply;
    size_t reply_json_length; /* if binary tensors follow the JSON; or else 0 */
    size_t rows;
} exchange;

typedef struct call {
    const service *service;
    json_reader *json; /* the thread's own */
    exchange *exchange;
    buffer *reply;
    refusal *why;
} call;

/* Writes the reply, which is JSON unless it says otherwise; or gives false after a refusal. */
typedef bool handler(const call *self);

/* tensorflow.c */
handler tensorflow_status, tensorflow_metadata;
handler tensorflow_predict, tensorflow_classify, tensorflow_regress;

/* inference.c */
handler inference_server, inference_live, inference_ready;
handler inference_model, inference_model_ready, inference_infer;

/* page.c */
handler page_html, page_style, page_script, page_models;

/* metrics.c */
handler metrics_show;

#endif
