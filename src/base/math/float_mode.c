#include "base/math/float_mode.h"

ls_float_mode ls_float_mode_enter(void)
{
    ls_float_mode callers;
    (void)fegetenv(&callers);
    (void)fesetenv(FE_DFL_ENV); // NOLINT(performance-no-int-to-ptr)
    return callers;
}

void ls_float_mode_leave(const ls_float_mode *callers)
{
    (void)fesetenv(callers);
}
