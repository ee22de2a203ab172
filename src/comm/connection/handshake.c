#include "comm/connection/handshake.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "lockstep/version.h"

/* Raise it when anything after the handshake changes. */
enum { PROTOCOL = 4 };

_Static_assert(sizeof(ls_greeting) == 208, "other releases expect this size");

ls_greeting ls_greeting_of(const char *name, double timeout)
{
    ls_greeting greeting = {.protocol = PROTOCOL,
                            .timeout_ms = (uint64_t)(1e3 * fmin(timeout, 1e9))};
    (void)snprintf(greeting.release, sizeof greeting.release, "%s", ls_version());
    (void)snprintf(greeting.name, sizeof greeting.name, "%s", name);
    return greeting;
}

ls_greeting ls_greeting_send(ls_tls *tls, const ls_greeting *own, const char *service)
{
    ls_greeting greeting = *own;
    (void)snprintf(greeting.service, sizeof greeting.service, "%s", service);
    /* A new stream takes so few bytes whole. */
    (void)ls_tls_write(tls, &greeting, sizeof greeting);
    (void)ls_tls_flush(tls);
    return greeting;
}

bool ls_greeting_read(ls_tls *tls, ls_greeting *greeting, size_t *heard)
{
    *heard += ls_tls_read(tls, (char *)greeting + *heard, sizeof *greeting - *heard);
    return *heard == sizeof *greeting;
}

static bool is_plain_text(const char *text, size_t size)
{
    const size_t length = strnlen(text, size);
    for (size_t at = 0; at < length; at++)
        if ((unsigned char)text[at] < ' ' || text[at] == 0x7f) return false;
    return length > 0 && length < size;
}

bool ls_greeting_is_sound(const ls_greeting *greeting)
{
    return is_plain_text(greeting->release, LS_RELEASE_SIZE) &&
           is_plain_text(greeting->name, LS_NAME_SIZE) &&
           is_plain_text(greeting->service, LS_SERVICE_SIZE);
}

ls_status ls_greetings_agree(const ls_greeting *ours, const ls_greeting *theirs, ls_error *err)
{
    if (ours->protocol == theirs->protocol && strcmp(ours->release, theirs->release) == 0)
        return LS_OK;
    return ls_fail(err, LS_CONFLICT,
                   "{peer:%s} runs lockstep %s (protocol %u), but {peer:%s} runs %s (protocol %u); "
                   "give every task the same release",
                   theirs->name, theirs->release, (unsigned)theirs->protocol, ours->name,
                   ours->release, (unsigned)ours->protocol);
}
