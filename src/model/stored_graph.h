/* What a model_fn builds for scoring, as a model's file holds it, so that the model runs with none
 * of its code. It reaches from the feeds to the logits, any losses of its own and the named
 * outputs, over all folds and members. The heads are built anew, as for any model. */
#ifndef LS_MODEL_STORED_GRAPH_H
#define LS_MODEL_STORED_GRAPH_H

#include "model/network.h"

/* Calls the model_fn a few times. LS_UNSUPPORTED says why no one graph can stand for it. */
ls_status ls_stored_graph_make(const ls_spec *spec, json_t **out, ls_error *err);

/* Builds the spec's stored graph in a scoring network that has its feeds. It trusts nothing. */
ls_status ls_stored_graph_build(ls_network *network, ls_error *err);

#endif
