/* Reads labels and weights, as exactly as the data has them. */
#ifndef LS_MODEL_LABELS_H
#define LS_MODEL_LABELS_H

#include "model/head.h"

/* The label of a class that the model does not know. */
enum { LS_UNKNOWN_CLASS = -1 };

/* What one head is measured against, before any rounding. */
typedef struct ls_labels {
    double *values; /* `label_width` for each row: a class's number, 0 or 1, or a quantity */
    double
        *weights; /* NULL if every row counts the same; 0 where the label may be, and is, missing */
    bool weighted;           /* the data has its column of weights */
    size_t unknown_rows;     /* with a class that the model does not know, */
    const ls_error *unknown; /* and what training would have said of the first */
} ls_labels;

/* To score, an unknown class is only counted, and the weights may be absent. */
typedef enum ls_label_use { LS_TO_SCORE, LS_TO_TRAIN } ls_label_use;

/* Reads one for each head, into the table's arena. */
ls_status ls_labels_read(const ls_heads *heads, ls_table *table, ls_label_use use,
                         ls_labels *head_labels, ls_error *err);

#endif
