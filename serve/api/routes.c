#include "api/routes.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <strings.h>

static const route routes[] = {
    {"/v1/models/", ":predict", "predict", ROUTE_SCORES, tensorflow_predict},
    {"/v1/models/", ":classify", "classify", ROUTE_SCORES, tensorflow_classify},
    {"/v1/models/", ":regress", "regress", ROUTE_SCORES, tensorflow_regress},
    {"/v1/models/", "", "status", ROUTE_READS, tensorflow_status},
    {"/v1/models/", "/metadata", "metadata", ROUTE_READS, tensorflow_metadata},
    {"/v2/models/", "/infer", "infer", ROUTE_SCORES, inference_infer},
    {"/v2/models/", "", "metadata", ROUTE_READS, inference_model},
    {"/v2/models/", "/ready", "status", ROUTE_READS, inference_model_ready},
    {"/v2", NULL, "metadata", ROUTE_READS, inference_server},
    {"/v2/health/live", NULL, "health", ROUTE_OPEN, inference_live},
    {"/v2/health/ready", NULL, "health", ROUTE_OPEN, inference_ready},
    {"/metrics", NULL, "metrics", ROUTE_READS, metrics_show},
    {"/models", NULL, "metadata", ROUTE_READS, page_models},
    {"/", NULL, "page", ROUTE_OPEN, page_html},
    {"/page.css", NULL, "page", ROUTE_OPEN, page_style},
    {"/page.js", NULL, "page", ROUTE_OPEN, page_script}};

/* The name is only ever compared with those of loaded models, and so can reach no file. */
typedef struct address {
    span name;
    uint64_t version;
} address;

static span take_segment(span *rest)
{
    const span segment = {rest->bytes, strcspn(rest->bytes, "/:")};
    *rest = (span){rest->bytes + segment.length, rest->length - segment.length};
    return segment;
}

static bool matches(const route *each, span path, address *out)
{
    if (!span_take(&path, each->start)) return false;
    if (!each->end) return path.length == 0;
    *out = (address){take_segment(&path), LATEST_VERSION};
    if (span_take(&path, "/versions/") && !span_to_count(take_segment(&path), &out->version))
        return false;
    return span_is(path, each->end);
}

static bool has_token(const exchange *self, const buffer *wanted)
{
    static const char scheme[] = "Bearer ";
    const char *given = self->authorization;
    if (!given || strncasecmp(given, scheme, strlen(scheme)) != 0) return false;
    given += strlen(scheme);
    return strlen(given) == wanted->size && CRYPTO_memcmp(given, wanted->bytes, wanted->size) == 0;
}

/* A web page can reach loopback under a name of its own that it points there. A token or a
 * certificate stops that, and so does taking no such name. */
static bool has_safe_host(const exchange *self, const service *all)
{
    const serve_options *options = all->options;
    const char *host = self->host;
    if (!host || !all->is_loopback || options->token.size > 0 || options->tls_cert) return true;
    return *host == '[' || host[strspn(host, "0123456789.")] == '\0' ||
           strcasecmp(host, "localhost") == 0 || strcasecmp(host, options->host) == 0;
}

static bool find_model(exchange *self, const service *all, address wanted, refusal *why)
{
    self->names_version = wanted.version != LATEST_VERSION;
    self->model = registry_find(all->models, wanted.name, wanted.version);
    if (self->model) return true;
    if (self->names_version)
        return REFUSE_AS(why, STATUS_NOT_FOUND,
                         "version %" PRIu64 " of '%.*s' is not served; GET /models lists what is",
                         wanted.version, QUOTED(wanted.name));
    return REFUSE_AS(why, STATUS_NOT_FOUND, "no model is named '%.*s'; GET /models lists them",
                     QUOTED(wanted.name));
}

static bool check(exchange *self, const service *all, refusal *why)
{
    address wanted = {0};
    const span path = span_of(self->path);
    for (size_t i = 0; !self->route && i < COUNT(routes); i++)
        if (matches(&routes[i], path, &wanted)) self->route = &routes[i];
    const route *found = self->route;
    const buffer *secret = &all->options->token;
    if (secret->size > 0 && !(found && found->kind == ROUTE_OPEN) && !has_token(self, secret))
        return REFUSE_AS(
            why, STATUS_UNAUTHORIZED,
            "this server needs its token, in the header 'Authorization: Bearer TOKEN'");
    if (!(found && found->kind == ROUTE_OPEN) && !has_safe_host(self, all))
        return REFUSE_AS(why, STATUS_FORBIDDEN,
                         "without --token-file, a server on loopback answers only to its address "
                         "or to localhost; have a proxy send one of those as the Host");
    if (!found)
        return REFUSE_AS(why, STATUS_NOT_FOUND,
                         "there is nothing at %.*s; to score rows, POST them to "
                         "/v1/models/NAME:predict or /v2/models/NAME/infer",
                         QUOTED(path));
    const char *method = found->kind == ROUTE_SCORES ? "POST" : "GET";
    if (strcmp(strcmp(self->method, "HEAD") == 0 ? "GET" : self->method, method) != 0)
        return REFUSE_AS(why, STATUS_WRONG_METHOD, "%.*s takes only %s", QUOTED(path), method);
    if (self->content_encoding && strcasecmp(self->content_encoding, "identity") != 0)
        return REFUSE_AS(why, STATUS_WRONG_MEDIA, "send the body without compression");
    return !found->end || find_model(self, all, wanted, why);
}

bool exchange_route(exchange *self, const service *all)
{
    refusal why;
    if (check(self, all, &why)) return true;
    exchange_refuse(self, why.status, why.message);
    return false;
}

void exchange_answer(exchange *self, const service *all, json_reader *json)
{
    refusal why;
    self->status = STATUS_OK;
    self->reply_type = "application/json";
    if (!self->route->answer(&(call){all, json, self, &self->reply, &why}) ||
        (self->reply.failed && !REFUSE_MEMORY(&why)))
        exchange_refuse(self, why.status, why.message);
}

void exchange_refuse(exchange *self, http_status status, const char *message)
{
    self->status = status;
    self->reply_type = "application/json";
    self->reply_json_length = 0;
    buffer_release(&self->reply);
    put(&self->reply, "{\"error\":");
    put_string(&self->reply, message);
    put(&self->reply, "}\n");
}

void exchange_release(exchange *self)
{
    servable_release(self->model);
    buffer_release(&self->reply);
}
