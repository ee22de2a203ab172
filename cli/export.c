#include "cli.h"

ls_status run_export(const arguments *args, ls_error *err)
{
    (void)args;
    return fail(err, LS_UNSUPPORTED, "not built yet");
}
