/* All of lockstep. Outputs come last and are cleared first; destroying NULL is safe. */
#ifndef LOCKSTEP_LOCKSTEP_H
#define LOCKSTEP_LOCKSTEP_H

#include "lockstep/array.h"
#include "lockstep/bench.h"
#include "lockstep/cluster.h"
#include "lockstep/data.h"
#include "lockstep/dataset.h"
#include "lockstep/devices.h"
#include "lockstep/estimator.h"
#include "lockstep/function.h"
#include "lockstep/graph.h"
#include "lockstep/html.h"
#include "lockstep/import.h"
#include "lockstep/input.h"
#include "lockstep/model.h"
#include "lockstep/network.h"
#include "lockstep/outfeed.h"
#include "lockstep/output.h"
#include "lockstep/predictions.h"
#include "lockstep/recommendations.h"
#include "lockstep/report.h"
#include "lockstep/settings.h"
#include "lockstep/status.h"
#include "lockstep/strategy.h"
#include "lockstep/text.h"
#include "lockstep/variable.h"
#include "lockstep/version.h"

#endif
