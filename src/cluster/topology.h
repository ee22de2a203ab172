/* The machine's packages, cores and caches, from hwloc. */
#ifndef LS_CLUSTER_TOPOLOGY_H
#define LS_CLUSTER_TOPOLOGY_H

#include "base/json.h"

/* Describes the whole machine, and the part that the calling thread may run on. Gives
 * LS_UNSUPPORTED in a build without hwloc, or on a system that hwloc cannot read. */
ls_status ls_topology_describe(json_t **out, ls_error *err);

#endif
