#ifndef TESTS_SUPPORT_MINIMIZE_H
#define TESTS_SUPPORT_MINIMIZE_H

#include "graph/optimizer.h"

/* Trains every variable by one optimizer. */
static inline void ls_graph_minimize(ls_graph *graph, const ls_optimizer *optimizer,
                                     ls_tensor *loss)
{
    ls_graph_minimize_towers(graph, optimizer, optimizer, loss);
}

#endif
