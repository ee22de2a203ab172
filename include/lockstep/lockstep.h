/* All of lockstep. Outputs come last and are cleared first; destroying NULL is safe. */
#ifndef LOCKSTEP_LOCKSTEP_H
#define LOCKSTEP_LOCKSTEP_H

#include "lockstep/bench.h"
#include "lockstep/data.h"
#include "lockstep/devices.h"
#include "lockstep/estimator.h"
#include "lockstep/model.h"
#include "lockstep/predictions.h"
#include "lockstep/report.h"
#include "lockstep/settings.h"
#include "lockstep/status.h"
#include "lockstep/version.h"

#endif
