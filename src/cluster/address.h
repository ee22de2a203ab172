/* Addresses and counts, as the environment spells them. Nothing is looked up. */
#ifndef LS_CLUSTER_ADDRESS_H
#define LS_CLUSTER_ADDRESS_H

#include "base/text/text.h"
#include "cluster/cluster.h"

enum { LS_LAST_PORT = 65535 };

/* These two give the cause of a failure, and leave it to the caller to name the field. */

/* Reads a name or an IP address, and drops the brackets around an IPv6 one. */
ls_status ls_host_parse(ls_arena *arena, ls_text text, const char **out, ls_error *err);

/* Reads [grpc://]HOST:PORT into the member. */
ls_status ls_address_parse(ls_arena *arena, const char *text, ls_member *member, ls_error *err);

/* Both go by the spelling alone, so that nothing waits for a name server. */
bool ls_is_loopback(const char *host);
bool ls_same_host(const char *a, const char *b);

#endif
