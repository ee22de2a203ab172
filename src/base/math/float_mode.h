/* The rounding and flushing modes belong to the thread, and a host program may have changed them:
 * linking anything built with -ffast-math does. Every public call that computes runs between
 * these two functions. */
#ifndef LS_BASE_MATH_FLOAT_MODE_H
#define LS_BASE_MATH_FLOAT_MODE_H

#include <fenv.h>

typedef fenv_t ls_float_mode;

/* Rounds to nearest, keeps denormals and traps nothing. Returns the caller's mode. */
ls_float_mode ls_float_mode_enter(void);
void ls_float_mode_leave(const ls_float_mode *callers);

#endif
