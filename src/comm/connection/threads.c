#include "comm/connection/threads.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/math/float_mode.h"
#include "base/os/clock.h"
#include "base/os/thread.h"

/* A peer that is not frozen hears a goodbye well within this. */
static const double parting_seconds = 1;

typedef struct ls_attendant {
    struct ls_attendant *next;
    ls_link *link;
    ls_attend *attend;
    void *context;
    pthread_t thread;
    atomic_bool returned;
} attendant;

static void *run(void *argument)
{
    attendant *self = argument;
    (void)ls_float_mode_enter();
    ls_thread_stop_preempting();
    self->attend(self->context, self->link);
    ls_link_hang_up(self->link, NULL, parting_seconds);
    self->returned = true;
    return NULL;
}

ls_status ls_attendants_add(ls_attendants *all, ls_link *link, ls_attend *attend, void *context,
                            ls_error *err)
{
    ls_error why = {0};
    attendant *added = calloc(1, sizeof *added);
    if (added) *added = (attendant){all->first, link, attend, context};
    why.status = added ? ls_thread_start(&added->thread, run, added, &why) : ls_fail_memory(&why);
    if (why.status == LS_OK) {
        all->first = added;
        return LS_OK;
    }
    ls_link_close(link, &why);
    free(added);
    return ls_error_pass(err, &why);
}

static void clear_away(attendant **place)
{
    attendant *gone = *place;
    *place = gone->next;
    (void)pthread_join(gone->thread, NULL);
    ls_link_close(gone->link, NULL);
    free(gone);
}

bool ls_attendants_busy(ls_attendants *all)
{
    for (attendant **place = &all->first; *place;) {
        if ((*place)->returned)
            clear_away(place);
        else
            place = &(*place)->next;
    }
    return all->first != NULL;
}

void ls_attendants_dismiss(ls_attendants *all, double seconds, const ls_error *why)
{
    for (const double end = ls_now() + seconds; ls_attendants_busy(all) && ls_now() < end;)
        ls_nap();
    const double end = ls_now() + parting_seconds;
    for (const attendant *each = all->first; each; each = each->next)
        ls_link_hang_up(each->link, why, end - ls_now());
    while (all->first)
        clear_away(&all->first);
}
