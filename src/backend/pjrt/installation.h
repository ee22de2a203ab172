/* Finds the plugins that pip installs, and the parts of CUDA that it installs beside them.
 * LOCKSTEP_SITE_PACKAGES lists where to look, with colons between. Check the arena afterwards. */
#ifndef LS_BACKEND_PJRT_INSTALLATION_H
#define LS_BACKEND_PJRT_INSTALLATION_H

#include "base/arena.h"
#include "cluster/device.h"

#define LS_CUDA_PLUGIN "xla_cuda_plugin.so"

/* For when none is named. It is a path, or else a name for the loader to look for. */
const char *ls_usual_plugin(ls_device_type type, ls_arena *arena);

/* Does what JAX's Python does for its CUDA plugin: loads NVIDIA's libraries, so call it before
 * loading the plugin, and gives the CUDA compiler's directory. That is NULL if pip installed none,
 * if XLA_FLAGS gives one, and for any other plugin. */
const char *ls_prepare_cuda(const char *plugin, ls_arena *arena);

#endif
