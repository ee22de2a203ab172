/* Files often spell one class in their own ways: "Yes", "yes" or "yes.". */
#ifndef LS_ESTIMATOR_SPELLINGS_H
#define LS_ESTIMATOR_SPELLINGS_H

#include "base/json.h"
#include "data/table.h"

/* Lists a label's classes in bytewise order, each as it is first spelled. Two spellings in one file
 * may be two classes, and are refused. */
ls_status ls_list_classes(const ls_table *table, const ls_column *labels, json_t **out,
                          ls_error *err);

/* The class of this name, or else the only one that is spelled alike, or else -1. */
int32_t ls_find_class(const ls_dictionary *classes, ls_text name);

#endif
