#ifndef LOCKSTEP_VERSION_H
#define LOCKSTEP_VERSION_H

#include "lockstep/status.h"

/* The release of the library in use, as "MAJOR.MINOR.PATCH". */
LS_API const char *ls_version(void);

#endif
