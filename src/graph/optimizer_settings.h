/* The optimizer that the settings describe. */
#ifndef LS_GRAPH_OPTIMIZER_SETTINGS_H
#define LS_GRAPH_OPTIMIZER_SETTINGS_H

#include "base/settings.h"
#include "graph/optimizer.h"

/* Refuses a setting that the chosen optimizer would ignore. */
ls_status ls_optimizer_check(const ls_settings *given, ls_error *err);

/* A rate or a decay that was not given takes that optimizer's default. */
ls_optimizer ls_optimizer_from(const ls_settings *settings);

#endif
