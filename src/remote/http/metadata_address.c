#include "remote/http/metadata_address.h"

#include <netinet/in.h>
#include <string.h>

/* Link-local addresses, and Alibaba's. */
static bool is_listed_v4(const void *bytes)
{
    return memcmp(bytes, (const uint8_t[]){169, 254}, 2) == 0 ||
           memcmp(bytes, (const uint8_t[]){100, 100, 100, 200}, 4) == 0;
}

/* Link-local addresses, Amazon's and Google's. */
static bool is_listed_v6(const struct in6_addr *address)
{
    if (IN6_IS_ADDR_V4MAPPED(address)) return is_listed_v4(address->s6_addr + 12);
    return IN6_IS_ADDR_LINKLOCAL(address) ||
           memcmp(address->s6_addr, (const uint8_t[]){0xfd, 0x00, 0x0e, 0xc2}, 4) == 0 ||
           memcmp(address->s6_addr, (const uint8_t[]){0xfd, 0x20, 0x00, 0xce, 0, 0}, 6) == 0;
}

bool ls_is_metadata_address(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return is_listed_v4(&((const struct sockaddr_in *)address)->sin_addr);
    return address->sa_family == AF_INET6 &&
           is_listed_v6(&((const struct sockaddr_in6 *)address)->sin6_addr);
}
