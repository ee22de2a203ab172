/* The real PJRT plugin that LOCKSTEP_PJRT_PLUGIN names. Without one, these skip the whole program.
 */
#ifndef TESTS_SUPPORT_PLUGIN_H
#define TESTS_SUPPORT_PLUGIN_H

#include "backend/pjrt/accelerator.h"

const char *require_plugin(void); /* its path; nothing is loaded */

/* Connects, so that every later use in this process has that many. */
const ls_client *eight_devices(void);

#endif
