/* A thread for each link, so that a slow peer delays no other. One thread at a time manages them.
 */
#ifndef LS_COMM_CONNECTION_THREADS_H
#define LS_COMM_CONNECTION_THREADS_H

#include "comm/connection/connection.h"

/* Starts as {0}. */
typedef struct ls_attendants {
    struct ls_attendant *first;
} ls_attendants;

/* Returns once it is done with the link, or the link has ended. */
typedef void ls_attend(void *context, ls_link *link);

/* Takes the link over. If no thread can start, the peer is told why. */
ls_status ls_attendants_add(ls_attendants *all, ls_link *link, ls_attend *attend, void *context,
                            ls_error *err);

/* Clears away those that have returned, and says whether any is left. */
bool ls_attendants_busy(ls_attendants *all);

/* Waits up to `seconds` for all to return, and then hangs up on the rest with `why`, which may be
 * NULL. */
void ls_attendants_dismiss(ls_attendants *all, double seconds, const ls_error *why);

#endif
