#include "canned/canned.h"

#include <stdarg.h>
#include <stdio.h>

#define ROW(...) {__VA_ARGS__},

const ls_canned_model ls_canned_models[] = {LS_CANNED_MODELS(ROW){0}};

ls_status ls_canned_fail(ls_error *err, ls_status status, const char *format, ...)
{
    *err = (ls_error){.status = status};
    va_list values;
    va_start(values, format);
    (void)vsnprintf(err->message, sizeof err->message, format, values);
    va_end(values);
    return status;
}
