#include "cluster/cluster.h"

#include <arpa/inet.h>
#include <strings.h>

static bool is_host_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           (c && strchr(".-_:%", c));
}

ls_status ls_host_parse(ls_arena *arena, ls_text text, const char **out, ls_error *err)
{
    enum { LONGEST_HOST = 255 };
    ls_text host = text;
    if (host.length >= 2 && host.bytes[0] == '[' && host.bytes[host.length - 1] == ']')
        host = (ls_text){host.bytes + 1, host.length - 2};
    /* One colon is a port's. An IPv6 address has at least two. */
    bool valid = host.length > 0 && host.length <= LONGEST_HOST;
    size_t colons = 0;
    for (size_t i = 0; valid && i < host.length; i++) {
        valid = is_host_character(host.bytes[i]);
        colons += host.bytes[i] == ':';
    }
    if (!valid || colons == 1)
        return ls_fail(err, LS_INVALID_ARGUMENT, "'%.*s' is not a host name or an IP address",
                       LS_QUOTED(text));
    *out = ls_arena_text(arena, host.bytes, host.length);
    return ls_arena_check(arena, err);
}

ls_status ls_address_parse(ls_arena *arena, const char *text, ls_member *member, ls_error *err)
{
    const ls_text whole = ls_text_of(text);
    /* TensorFlow's layers are grpc, grpc+verbs and the like. */
    const char *layer_end = strncmp(text, "grpc", 4) == 0 ? strstr(text, "://") : NULL;
    if (layer_end) text = layer_end + 3;
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || strchr(colon, ']') || strchr(text, '/'))
        return ls_fail(err, LS_INVALID_ARGUMENT, "'%.*s' is not HOST:PORT", LS_QUOTED(whole));
    if (text[0] != '[' && strchr(text, ':') != colon)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "'%.*s' is not HOST:PORT; put an IPv6 address in brackets, as in [::1]:2222",
                       LS_QUOTED(whole));
    size_t port = 0;
    if (!ls_parse_count(ls_text_of(colon + 1), LS_LAST_PORT, &port) || port == 0)
        return ls_fail(err, LS_INVALID_ARGUMENT, "the port of '%.*s' must be from 1 to %d",
                       LS_QUOTED(whole), LS_LAST_PORT);
    member->port = ls_arena_format(arena, "%zu", port);
    return ls_host_parse(arena, (ls_text){text, (size_t)(colon - text)}, &member->host, err);
}

bool ls_is_loopback(const char *host)
{
    unsigned char bytes[4];
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (inet_pton(AF_INET, host, bytes) == 1 && bytes[0] == 127);
}

bool ls_same_host(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0 || (ls_is_loopback(a) && ls_is_loopback(b));
}
