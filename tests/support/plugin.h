/* The real PJRT plugin that LOCKSTEP_PJRT_PLUGIN names. Without one, these skip the whole program.
 */
#ifndef TESTS_SUPPORT_PLUGIN_H
#define TESTS_SUPPORT_PLUGIN_H

#include "backend/pjrt/accelerator.h"

const char *require_plugin(void); /* its path; nothing is loaded */

/* LOCKSTEP_TEST_GPUS says that the plugin's devices are so many GPUs, and the tests then keep to
 * what fits. Without it this is 0, and they ask the CPU plugin for eight devices. */
size_t real_gpus(void);

/* Connects, so that every later use in this process has those devices. */
const ls_client *connect_to_plugin(void);

#endif
