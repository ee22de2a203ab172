/* Which TPU a job uses, and who its hosts are. Each host runs one process. */
#ifndef LS_CLUSTER_TPU_H
#define LS_CLUSTER_TPU_H

#include "cluster/cluster.h"

#define LS_PCI_DIRECTORY "/sys/bus/pci/devices"

/* Any text may be NULL. */
typedef struct ls_tpu_query {
    const char *pci_directory;
    const char *name, *zone, *project;
    bool has_plugin; /* whose devices stand in for a TPU, if no other is found */
    double timeout;
} ls_tpu_query;

typedef struct ls_tpu {
    const char
        *source; /* "this machine", a variable of the environment, "--tpu" or "--pjrt-plugin" */
    ls_member *hosts; /* only the addresses, of one slice; none if it is this machine's alone */
    size_t host_count;
    const char *warning; /* about a name that was passed over, or NULL */
} ls_tpu;

/* Tries this machine's own chips, then the environment, then the query's name. */
ls_status ls_tpu_find(const ls_tpu_query *query, ls_arena *arena, ls_tpu *out, ls_error *err);

/* Makes a cluster of the TPU's hosts, and those of the job's other slices, unless a launcher has
 * given one, which must then match. */
ls_status ls_cluster_take_tpu(const ls_tpu *tpu, ls_cluster *cluster, ls_error *err);

#endif
