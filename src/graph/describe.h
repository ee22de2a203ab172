/* A graph as JSON: to send to a remote device, to compare with another task's, or to store with a
 * model. docs/reference/checkpoints.md gives the form, which stored models fix. */
#ifndef LS_GRAPH_DESCRIBE_H
#define LS_GRAPH_DESCRIBE_H

#include "base/json.h"
#include "graph/graph.h"

/* A list with an object for each tensor. NULL when out of memory. */
json_t *ls_graph_describe(const ls_graph *graph);

/* The same of the `wanted` tensors, among which are all their operands. Gives each its place in the
 * list. Both arrays are by tensor. */
json_t *ls_graph_describe_part(const ls_graph *graph, const bool *wanted, size_t *places);

/* A hash of the whole, as a string. NULL when out of memory. */
json_t *ls_graph_digest(const ls_graph *graph);

/* Builds the same graph again, checking every operand and shape. The caller destroys it, after a
 * failure too. */
ls_status ls_graph_parse(const json_t *description, ls_graph **out, ls_error *err);

/* Likewise adds a part to a graph whose feeds are closed, and are its first tensors. The part reads
 * those, at whatever width they have if it states none, and may not write. Gives its tensors by
 * their places, or NULL with a mistake in the graph. */
ls_tensor **ls_graph_parse_part(ls_graph *graph, const json_t *description);

#endif
