/* Reads Arrow record batches into a table. */
#ifndef LS_DATA_FORMATS_ARROW_ARROW_H
#define LS_DATA_FORMATS_ARROW_ARROW_H

#include "data/formats/formats.h"
#include "data/formats/typed_cells.h"
#include "lockstep/arrow.h"

/* What a file says of a column, and the schema that it is read through does not. */
typedef struct ls_arrow_hint {
    const char *name;
    const char *duration;   /* the format that its 64-bit integers have, or NULL */
    bool is_timedelta;      /* in pandas, so its times of day are durations */
    const char *unreadable; /* why its values are wrong, or NULL */
} ls_arrow_hint;

typedef struct ls_arrow_reader {
    ls_cell_maker maker;
    const char *name;           /* for messages */
    const ls_arrow_hint *hints; /* NULL, or one for each field */
    struct ls_arrow_field *fields;
    size_t field_count;
    ls_dictionary names, matched; /* of its fields, and of the columns that they fill */
} ls_arrow_reader;

/* Gives an empty table the schema's columns, or matches them with those that it has. The reader
 * starts with only its first three members set, and must be closed even if this fails. */
ls_status ls_arrow_open(ls_arrow_reader *reader, const struct ArrowSchema *schema, ls_error *err);
ls_status ls_arrow_read(ls_arrow_reader *reader, const struct ArrowArray *batch, ls_error *err);
void ls_arrow_close(ls_arrow_reader *reader);

/* A user's stream can be read only once, so this adds its schema and its batches, uncopied, to
 * `held`, which starts as {0}. */
ls_status ls_hold_arrow(ls_buffer *held, struct ArrowArrayStream *stream, ls_error *err);

ls_status ls_read_held_arrow(const ls_buffer *held, const ls_data_options *options,
                             ls_text_filter filter, ls_table *table, ls_error *err);

void ls_release_held_arrow(ls_buffer *held);

#endif
