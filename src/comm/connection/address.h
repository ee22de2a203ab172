/* Host names, addresses and the sockets made from them. */
#ifndef LS_COMM_CONNECTION_ADDRESS_H
#define LS_COMM_CONNECTION_ADDRESS_H

#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "cluster/cluster.h"

enum { LS_MOST_ADDRESSES = 8 };

typedef union ls_address {
    struct sockaddr_in6 v6; /* the largest comes first, so that {0} clears it all */
    struct sockaddr_in v4;
    struct sockaddr any;
} ls_address;

typedef struct ls_address_text {
    char text[288];
} ls_address_text;

/* Refuses a member with no address, or with one that could never resolve. */
ls_status ls_member_check_address(const ls_member *member, ls_error *err);
bool ls_member_has_host_name(const ls_member *member); /* and not a number */

/* Whether an address of loopback is what its host means on any machine: a number does, and so does
 * "localhost". Debian gives a machine's own name 127.0.1.1, though others reach it by that name. */
bool ls_member_means_loopback(const ls_member *member);
ls_address_text ls_member_address(const ls_member *member);

/* Counts the member's addresses, IPv4 first. With none, `err` says why. */
size_t ls_member_resolve(const ls_member *member, ls_address found[LS_MOST_ADDRESSES],
                         ls_error *err);

socklen_t ls_address_size(const ls_address *address);
unsigned ls_address_port(const ls_address *address);
ls_address_text ls_address_host(const ls_address *address);
bool ls_address_is_loopback(const ls_address *address);

/* The address that stands for every interface, as 0.0.0.0 does. Widening keeps the port. */
bool ls_address_is_wide(const ls_address *address);
void ls_address_widen(ls_address *address);

/* This machine's end of the route to `peer`, with port 0. Sends nothing. False sets errno. */
bool ls_address_towards(const ls_address *peer, ls_address *own);

/* The interface that has this address. False if none does, as for 0.0.0.0. */
bool ls_address_interface(const ls_address *address, char name[IF_NAMESIZE]);

/* A TCP socket that never blocks or delays, and closes on exec; or -1, with errno. */
int ls_stream_socket(const ls_address *address);

/* Sleeps before another attempt, for longer as more have failed. False after the deadline. */
bool ls_pause_to_retry(unsigned attempts, double deadline);

#endif
