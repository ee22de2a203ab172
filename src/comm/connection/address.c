#include "comm/connection/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <math.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/clock.h"

ls_status ls_member_check_address(const ls_member *member, ls_error *err)
{
    const char *name = member->name ? member->name : "the peer";
    if (!member->host || !member->host[0] || !member->port)
        return ls_refuse(
            err, "{peer:%s} has no address; give it one in TF_CONFIG, or use --coordinator", name);
    const size_t digits = strspn(member->port, "0123456789");
    if (digits == 0 || member->port[digits] || strtoul(member->port, NULL, 10) > UINT16_MAX)
        return ls_refuse(err, "the port of {peer:%s} is '%s', not a number up to 65535", name,
                         member->port);
    return LS_OK;
}

bool ls_member_has_host_name(const ls_member *member)
{
    struct in_addr number;
    return !strchr(member->host, ':') && inet_pton(AF_INET, member->host, &number) != 1;
}

/* Also localhost.localdomain, ip6-localhost and the like. */
bool ls_member_means_loopback(const ls_member *member)
{
    return !ls_member_has_host_name(member) || strcasestr(member->host, "localhost") ||
           strcasestr(member->host, "loopback");
}

ls_address_text ls_member_address(const ls_member *member)
{
    ls_address_text result;
    const bool bracket = strchr(member->host, ':');
    (void)snprintf(result.text, sizeof result.text, "%s%s%s:%s", bracket ? "[" : "", member->host,
                   bracket ? "]" : "", member->port);
    return result;
}

static size_t take_family(const struct addrinfo *list, int family, ls_address *found, size_t count)
{
    for (; list && count < LS_MOST_ADDRESSES; list = list->ai_next) {
        if (list->ai_family != family || list->ai_addrlen > sizeof *found) continue;
        found[count] = (ls_address){0};
        memcpy(&found[count++], list->ai_addr, list->ai_addrlen);
    }
    return count;
}

size_t ls_member_resolve(const ls_member *member, ls_address found[LS_MOST_ADDRESSES],
                         ls_error *err)
{
    const struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *list = NULL;
    const int failure = getaddrinfo(member->host, member->port, &wanted, &list);
    size_t count = 0;
    if (!failure) {
        count = take_family(list, AF_INET6, found, take_family(list, AF_INET, found, 0));
        freeaddrinfo(list);
    }
    if (count == 0)
        ls_error_set(err, LS_IO_ERROR, "the name %s does not resolve (%s)", member->host,
                     gai_strerror(failure ? failure : EAI_FAMILY));
    return count;
}

static bool is_v4(const ls_address *address)
{
    return address->any.sa_family == AF_INET;
}

socklen_t ls_address_size(const ls_address *address)
{
    return is_v4(address) ? sizeof address->v4 : sizeof address->v6;
}

unsigned ls_address_port(const ls_address *address)
{
    return ntohs(is_v4(address) ? address->v4.sin_port : address->v6.sin6_port);
}

ls_address_text ls_address_host(const ls_address *address)
{
    ls_address_text result = {"?"};
    (void)getnameinfo(&address->any, ls_address_size(address), result.text, sizeof result.text,
                      NULL, 0, NI_NUMERICHOST);
    return result;
}

bool ls_address_is_loopback(const ls_address *address)
{
    if (is_v4(address)) return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(v6) ||
           (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

bool ls_address_is_wide(const ls_address *address)
{
    return is_v4(address) ? address->v4.sin_addr.s_addr == htonl(INADDR_ANY)
                          : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

void ls_address_widen(ls_address *address)
{
    if (is_v4(address))
        address->v4.sin_addr.s_addr = htonl(INADDR_ANY);
    else
        address->v6.sin6_addr = in6addr_any;
}

bool ls_address_towards(const ls_address *peer, ls_address *own)
{
    /* Connecting a datagram socket only looks up the route. */
    const int probe = socket(peer->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0) return false;
    *own = (ls_address){0};
    socklen_t size = sizeof *own;
    const bool found = connect(probe, &peer->any, ls_address_size(peer)) == 0 &&
                       getsockname(probe, &own->any, &size) == 0;
    const int cause = errno;
    (void)close(probe);
    errno = cause;
    *(is_v4(own) ? &own->v4.sin_port : &own->v6.sin6_port) = 0;
    return found;
}

static bool interface_has(const struct ifaddrs *interface, const ls_address *address)
{
    /* Loopback answers for all of 127/8, though it lists one address. */
    if (ls_address_is_loopback(address)) return interface->ifa_flags & IFF_LOOPBACK;
    if (!interface->ifa_addr || interface->ifa_addr->sa_family != address->any.sa_family)
        return false;
    ls_address its = {0};
    memcpy(&its, interface->ifa_addr, ls_address_size(address));
    if (is_v4(address)) return its.v4.sin_addr.s_addr == address->v4.sin_addr.s_addr;
    return IN6_ARE_ADDR_EQUAL(&its.v6.sin6_addr, &address->v6.sin6_addr);
}

bool ls_address_interface(const ls_address *address, char name[IF_NAMESIZE])
{
    struct ifaddrs *list = NULL;
    if (getifaddrs(&list) != 0) return false;
    const struct ifaddrs *each = list;
    while (each && !interface_has(each, address))
        each = each->ifa_next;
    const bool found = each;
    if (found) /* "eth0:1" is only a label of eth0 */
        (void)snprintf(name, IF_NAMESIZE, "%.*s", (int)strcspn(each->ifa_name, ":"),
                       each->ifa_name);
    freeifaddrs(list);
    return found;
}

int ls_stream_socket(const ls_address *address)
{
    const int made = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made < 0) return -1;
    /* Diallers reuse too: the port that one is assigned may be where another task will listen. */
    const int on = 1;
    (void)setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    (void)setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* accept() passes it on */
    return made;
}

bool ls_pause_to_retry(unsigned attempts, double deadline)
{
    const double left = deadline - ls_now();
    if (left <= 0) return false;
    (void)ls_poll(NULL, 0, fmin(left, fmin(0.002 * (attempts + 1), 0.5)));
    return true;
}
