#include "data/io/spool.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/os/file.h"
#include "data/io/budget.h"
#include "data/io/spill_file.h"

enum { MOST_IN_MEMORY = 256 << 20, STEP = 1 << 20 };

static ls_status copy_to_spill_file(ls_spool *spool, ls_spill_file *spill, ls_buffer *room,
                                    ls_error *err)
{
    LS_TRY(ls_spill_file_open(spill, err));
    if (!ls_buffer_reserve(room, STEP)) return ls_fail_memory(err);
    while (spill->size < spool->size) {
        const size_t count = ls_min(STEP, spool->size - spill->size);
        LS_TRY(
            ls_file_read_at(spool->descriptor, spool->name, spill->size, room->data, count, err));
        LS_TRY(ls_spill_file_add(spill, room->data, count, err));
    }
    spool->on_disk = dup3(spill->descriptor, spool->descriptor, O_CLOEXEC) >= 0;
    return spool->on_disk ? LS_OK : ls_system_error(err, "copy", spool->name);
}

static ls_status move_to_disk(ls_spool *spool, ls_error *err)
{
    ls_spill_file spill = {.budget = spool->budget};
    ls_buffer room = {0};
    const ls_status status = copy_to_spill_file(spool, &spill, &room, err);
    ls_buffer_release(&room);
    ls_spill_file_release(&spill);
    return status;
}

ls_status ls_spool_add(ls_spool *spool, ls_text bytes, ls_error *err)
{
    if (spool->descriptor < 0) spool->descriptor = memfd_create("lockstep", MFD_CLOEXEC);
    if (spool->descriptor < 0) return ls_system_error(err, "copy", spool->name);
    const uint64_t size = spool->size + bytes.length;
    if (!spool->on_disk && (size > MOST_IN_MEMORY || !ls_fits_in_memory(spool->budget, size)))
        LS_TRY(move_to_disk(spool, err));
    const ls_status status = ls_file_write_at(spool->descriptor, "a temporary copy", spool->size,
                                              bytes.bytes, bytes.length, err);
    spool->size = size;
    if (status == LS_OK) return LS_OK;
    ls_error_prefix(err, "%s", spool->name);
    if (spool->on_disk) ls_error_append(err, "; make room, or give another --cache-dir");
    return status;
}
