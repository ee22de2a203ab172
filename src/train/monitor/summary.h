/* The values that TensorBoard shows for one step. */
#ifndef LS_TRAIN_MONITOR_SUMMARY_H
#define LS_TRAIN_MONITOR_SUMMARY_H

#include "base/proto/proto_writer.h"

/* Starts as {0}, and is released by adding it to an event log. */
typedef ls_proto_writer ls_summary;

/* Both leave out what is not finite. */
void ls_summary_add_scalar(ls_summary *summary, const char *tag, double value);
void ls_summary_add_histogram(ls_summary *summary, const char *tag, const float *values,
                              size_t count);

#endif
