#include "remote/http/patience.h"

#include "base/os/environment.h"
#include "base/text/text.h"

ls_status ls_read_patience(double *seconds, ls_error *err)
{
    enum { DEFAULT = 60, LONGEST = 24 * 3600 };
    const char *given = ls_environment("LOCKSTEP_STORAGE_TIMEOUT");
    *seconds = DEFAULT;
    if (!given ||
        (ls_parse_number(ls_text_of(given), seconds) && *seconds > 0 && *seconds <= LONGEST))
        return LS_OK;
    return ls_refuse(err, "LOCKSTEP_STORAGE_TIMEOUT is '%s'; give seconds, above 0 and at most %d",
                     given, LONGEST);
}
