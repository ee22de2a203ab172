/* The addresses at which clouds hand a machine its credentials. No connection goes to one, whatever
 * a URL, a name or a redirect says. */
#ifndef LS_REMOTE_HTTP_METADATA_ADDRESS_H
#define LS_REMOTE_HTTP_METADATA_ADDRESS_H

#include <stdbool.h>
#include <sys/socket.h>

bool ls_is_metadata_address(const struct sockaddr *address);

#endif
