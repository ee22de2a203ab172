/* Puts the server together, and hears its signals. */
#include <event2/event.h>
#include <signal.h>

#include "api/metrics.h"
#include "http/front.h"
#include "models/watcher.h"

static const int signal_numbers[] = {SIGTERM, SIGINT, SIGHUP};

typedef struct server {
    serve_listener listener;
    serve_options options;
    registry models;
    metrics metrics;
    service service;
    struct event_base *base;
    struct event *signals[COUNT(signal_numbers)];
    front front;
    watcher *watcher;
    bool was_cut_short;
} server;

static void on_signal(evutil_socket_t number, short what, void *context)
{
    (void)what;
    server *self = context;
    if (number == SIGHUP) {
        front_reopen_files(&self->front);
        watcher_wake(self->watcher);
    } else if (self->service.draining) {
        self->was_cut_short = true;
        (void)event_base_loopbreak(self->base);
    } else {
        front_drain(&self->front);
        tell(self->listener, SERVE_NOTE, "Stopping once the open requests are answered");
    }
}

static ls_status hear_signals(server *self, ls_error *err)
{
    (void)signal(SIGPIPE, SIG_IGN); // NOLINT(performance-no-int-to-ptr)
    for (size_t i = 0; i < COUNT(signal_numbers); i++) {
        self->signals[i] = evsignal_new(self->base, signal_numbers[i], on_signal, self);
        if (!self->signals[i] || event_add(self->signals[i], NULL) != 0) return FAIL_MEMORY(err);
    }
    return LS_OK;
}

static void announce(const server *self)
{
    const listening *address = &self->front.address;
    if (!address->is_loopback && !self->options.tls_cert)
        tell(self->listener, SERVE_WARNING,
             "rows and scores cross the network in clear; --tls-cert encrypts them");
    if (!address->is_loopback && self->options.token.size == 0)
        tell(self->listener, SERVE_WARNING,
             "whoever can reach this machine may use the models; --token-file asks for a token");
    tell(self->listener, SERVE_LISTENING, "%s", address->url);
}

/* The port comes before the models, which may take long to load. */
static ls_status run(server *self, const ls_settings *settings, ls_error *err)
{
    ls_status status = serve_options_read(settings, &self->options, err);
    if (status == LS_OK && !(self->base = event_base_new())) status = FAIL_MEMORY(err);
    if (status == LS_OK) status = front_open(&self->front, self->base, &self->service, err);
    self->service.is_loopback = self->front.address.is_loopback;
    if (status == LS_OK) status = registry_open(&self->models, err);
    if (status == LS_OK) status = watcher_start(&self->models, &self->watcher, err);
    if (status == LS_OK) status = hear_signals(self, err);
    if (status != LS_OK) return status;
    announce(self);
    if (event_base_dispatch(self->base) < 0)
        return FAIL_AS(err, LS_IO_ERROR, "the server cannot wait for its connections");
    if (!self->was_cut_short) return LS_OK;
    return FAIL_AS(err, LS_INTERRUPTED, "stopped by a second signal, with requests still open");
}

ls_status serve(const char *path, const ls_settings *settings, serve_listener listener,
                ls_error *err)
{
    server self = {.listener = listener,
                   .models = {path, &self.options, listener, PTHREAD_MUTEX_INITIALIZER},
                   .service = {&self.options, &self.models, &self.metrics}};
    const ls_status status = run(&self, settings, err);
    front_close(&self.front);
    watcher_destroy(self.watcher);
    for (size_t i = 0; i < COUNT(self.signals); i++)
        if (self.signals[i]) event_free(self.signals[i]);
    if (self.base) event_base_free(self.base);
    metrics_release(&self.metrics);
    registry_release(&self.models);
    serve_options_release(&self.options);
    return status;
}
