#include "http/listening.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

/* Without a descriptor to accept it with, a connection would keep the loop spinning. */
static ls_status allow_descriptors(size_t count, ls_error *err)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= count) return LS_OK;
    limit.rlim_cur = count;
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0) return LS_OK;
    return FAIL_AS(err, LS_INVALID_ARGUMENT,
                   "the server needs %zu open files, and may have %zu; lower --max-connections, or "
                   "raise 'ulimit -Hn'",
                   count, (size_t)limit.rlim_max);
}

static void describe(listening *self, const serve_options *options)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[64] = "", port[8] = "";
    (void)getsockname(evconnlistener_get_fd(self->socket), (struct sockaddr *)&bound, &size);
    (void)getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                      NI_NUMERICHOST | NI_NUMERICSERV);
    const bool is_v6 = bound.ss_family == AF_INET6;
    (void)snprintf(self->url, sizeof self->url, "%s://%s%s%s:%s",
                   options->tls_cert ? "https" : "http", is_v6 ? "[" : "", host, is_v6 ? "]" : "",
                   port);
    self->is_loopback = strncmp(host, "127.", 4) == 0 || strcmp(host, "::1") == 0;
}

ls_status listening_open(struct event_base *base, const serve_options *options, size_t descriptors,
                         listening *out, ls_error *err)
{
    const ls_status status = allow_descriptors(descriptors, err);
    if (status != LS_OK) return status;
    char port[8];
    (void)snprintf(port, sizeof port, "%u", (uint16_t)options->port);
    struct addrinfo *found = NULL;
    const int code =
        getaddrinfo(options->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code != 0)
        return FAIL_AS(err, LS_INVALID_ARGUMENT, "--host %s is not an address: %s", options->host,
                       gai_strerror(code));
    const unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE;
    for (const struct addrinfo *each = found; each && !out->socket; each = each->ai_next)
        out->socket = evconnlistener_new_bind(base, NULL, NULL, flags, SOMAXCONN, each->ai_addr,
                                              (int)each->ai_addrlen);
    const int cause = errno;
    freeaddrinfo(found);
    if (!out->socket)
        return FAIL_AS(err, LS_IO_ERROR, "cannot listen on %s, port %s: %s; choose another %s",
                       options->host, port, strerror(cause),
                       cause == EADDRNOTAVAIL ? "--host" : "--port");
    /* Connections inherit it. A reply's last packet would otherwise wait for an acknowledgement. */
    (void)setsockopt(evconnlistener_get_fd(out->socket), IPPROTO_TCP, TCP_NODELAY, &(int){1},
                     sizeof(int));
    describe(out, options);
    return LS_OK;
}
