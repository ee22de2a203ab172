/* For a build without OpenSSL. There is no context, so only the first two are ever called. */
#include "comm/connection/tls.h"

#include "base/error.h"

ls_status ls_tls_context_create(ls_tls_context **out, ls_error *err)
{
    *out = NULL;
    return ls_fail(err, LS_UNSUPPORTED,
                   "this build cannot connect to other tasks, as it has no OpenSSL; install "
                   "libssl-dev, and build lockstep again");
}

void ls_tls_context_destroy(ls_tls_context *context)
{
    (void)context;
}

ls_tls *ls_tls_create(ls_tls_context *context, int socket, ls_tls_side side)
{
    (void)context, (void)socket, (void)side;
    return NULL;
}

void ls_tls_destroy(ls_tls *tls)
{
    (void)tls;
}

ls_tls_state ls_tls_state_of(const ls_tls *tls)
{
    (void)tls;
    return LS_TLS_GONE;
}

int ls_tls_socket(const ls_tls *tls)
{
    (void)tls;
    return -1;
}

ls_status ls_tls_check(const ls_tls *tls, const char *own, const char *peer, ls_error *err)
{
    (void)tls, (void)own, (void)peer, (void)err;
    return LS_UNSUPPORTED;
}

ls_tls_state ls_tls_shake(ls_tls *tls)
{
    return ls_tls_state_of(tls);
}

size_t ls_tls_write(ls_tls *tls, const void *bytes, size_t size)
{
    (void)tls, (void)bytes;
    return size;
}

bool ls_tls_flush(ls_tls *tls)
{
    (void)tls;
    return true;
}

size_t ls_tls_unsent(const ls_tls *tls)
{
    (void)tls;
    return 0;
}

void ls_tls_receive(ls_tls *tls)
{
    (void)tls;
}

size_t ls_tls_read(ls_tls *tls, void *bytes, size_t size)
{
    (void)tls, (void)bytes, (void)size;
    return 0;
}
