/* A graph as JSON, to send to a remote device or to compare with another task's. */
#ifndef LS_GRAPH_DESCRIBE_H
#define LS_GRAPH_DESCRIBE_H

#include "base/json.h"
#include "graph/graph.h"

/* NULL when out of memory. */
json_t *ls_graph_describe(const ls_graph *graph);

/* A hash of that, as a string. NULL when out of memory. */
json_t *ls_graph_digest(const ls_graph *graph);

/* Builds the same graph again, checking every operand and shape. The caller destroys it, after a
 * failure too. */
ls_status ls_graph_parse(json_t *description, ls_graph **out, ls_error *err);

#endif
