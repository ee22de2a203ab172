#include "comm/transport/transport.h"

#include "base/error.h"

void ls_transfer_list_add(ls_transfer_list *list, ls_transfer *transfer)
{
    transfer->next = NULL;
    transfer->back = list->first ? list->end : &list->first;
    *transfer->back = transfer;
    list->end = &transfer->next;
}

void ls_transfer_list_remove(ls_transfer_list *list, ls_transfer *transfer)
{
    *transfer->back = transfer->next;
    if (transfer->next)
        transfer->next->back = transfer->back;
    else
        list->end = transfer->back;
}

ls_status ls_fail_left(ls_error *err, const char *leaver)
{
    return ls_fail(err, LS_CONFLICT,
                   "{peer:%s} has left while others still need it; check that every task runs the "
                   "same command with the same settings",
                   leaver);
}

ls_status ls_fail_size(ls_error *err, const char *sender, const char *receiver, size_t expected)
{
    return ls_fail(err, LS_CONFLICT,
                   "{peer:%s} sent something other than the %zu bytes that {peer:%s} expected; "
                   "check that every task runs the same command with the same settings",
                   sender, expected, receiver);
}
