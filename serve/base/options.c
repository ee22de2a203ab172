#include "base/options.h"

#include <errno.h>

enum { LONGEST_NAME = 128, LONGEST_TOKEN = 4096 };

bool is_model_name(span name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    for (size_t i = 0; i < name.length; i++)
        if (!memchr(allowed, name.bytes[i], sizeof allowed - 1)) return false;
    return name.length > 0 && name.length <= LONGEST_NAME;
}

static ls_status read_token(const char *path, buffer *token, ls_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file) return FAIL_AS(err, LS_IO_ERROR, "cannot read %s: %s", path, strerror(errno));
    char text[LONGEST_TOKEN + 1];
    size_t length = fread(text, 1, sizeof text, file);
    (void)fclose(file);
    bool usable = length <= LONGEST_TOKEN;
    while (length > 0 && (text[length - 1] == '\n' || text[length - 1] == '\r'))
        length--;
    for (size_t i = 0; i < length; i++)
        usable &= text[i] > ' ' && text[i] <= '~';
    if (!usable || length == 0)
        return FAIL_AS(err, LS_INVALID_ARGUMENT,
                       "%s must hold one word of ASCII; make one with 'openssl rand -hex 32'",
                       path);
    put_bytes(token, text, length);
    return token->failed ? FAIL_MEMORY(err) : LS_OK;
}

static size_t count_of(const ls_report *values, const char *name)
{
    const double value = ls_report_number(values, name);
    return isnan(value) ? 0 : (size_t)value;
}

static ls_status count_cores(size_t *out, ls_error *err)
{
    ls_report *machine = NULL;
    const ls_status status = ls_devices_describe(NULL, &machine, err);
    *out = ls_report_count(ls_report_get(machine, "devices"));
    ls_report_destroy(machine);
    return status;
}

static ls_status check(const serve_options *options, ls_error *err)
{
    if (!is_model_name(span_of(options->name)))
        return FAIL_AS(err, LS_INVALID_ARGUMENT, "--name takes " MODEL_NAME_RULE);
    if (options->tls_key && !options->tls_cert)
        return FAIL_AS(err, LS_INVALID_ARGUMENT, "--tls-key needs --tls-cert");
    if (options->max_buffered / 2 < options->max_body)
        return FAIL_AS(err, LS_INVALID_ARGUMENT,
                       "--max-buffered must be at least twice --max-body; raise it");
    return LS_OK;
}

ls_status serve_options_read(const ls_settings *settings, serve_options *out, ls_error *err)
{
    *out = (serve_options){0};
    ls_report *values = NULL;
    ls_status status = ls_settings_values(settings, "serve", &values, err);
    if (status != LS_OK) return status;
    *out = (serve_options){.name = ls_report_text(values, "name"),
                           .host = ls_report_text(values, "host"),
                           .tls_cert = ls_report_text(values, "tls_cert"),
                           .tls_key = ls_report_text(values, "tls_key"),
                           .request_log = ls_report_text(values, "request_log"),
                           .port = count_of(values, "port"),
                           .threads = count_of(values, "threads"),
                           .versions = count_of(values, "versions"),
                           .max_body = count_of(values, "max_body"),
                           .max_rows = count_of(values, "max_rows"),
                           .max_connections = count_of(values, "max_connections"),
                           .max_queue = count_of(values, "max_queue"),
                           .max_buffered = count_of(values, "max_buffered"),
                           .reload_seconds = ls_report_number(values, "reload_seconds"),
                           .request_timeout = ls_report_number(values, "request_timeout"),
                           .values = values};
    const char *token_file = ls_report_text(values, "token_file");
    status = check(out, err);
    if (status == LS_OK && token_file) status = read_token(token_file, &out->token, err);
    if (status == LS_OK && out->threads == 0) status = count_cores(&out->threads, err);
    return status;
}

void serve_options_release(serve_options *options)
{
    buffer_release(&options->token);
    ls_report_destroy(options->values);
}
