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
    bool adds_columns;          /* beside any that the table has, in place of matching those */
    struct ls_arrow_field *fields;
    size_t field_count;
    ls_dictionary names, matched; /* of its fields, and of the columns that they fill */
} ls_arrow_reader;

/* Gives an empty table the schema's columns, or matches them with those that it has. The reader
 * starts with only its first four members set, and must be closed even if this fails. */
ls_status ls_arrow_open(ls_arrow_reader *reader, const struct ArrowSchema *schema, ls_error *err);
ls_status ls_arrow_read(ls_arrow_reader *reader, const struct ArrowArray *batch, ls_error *err);
void ls_arrow_close(ls_arrow_reader *reader);

/* ls_arrow_read in parts, which leave it to the caller to count the rows and pass them on. */
ls_status ls_arrow_check(const ls_arrow_reader *reader, const struct ArrowArray *batch,
                         ls_error *err);
ls_status ls_arrow_read_field(const ls_arrow_reader *reader, const struct ArrowArray *batch,
                              size_t index, ls_range rows, ls_error *err);

/* Threads may read different fields at once, but for those of lists, which change the table. */
typedef enum ls_arrow_work {
    LS_ARROW_NO_WORK,
    LS_ARROW_WORK_ANYWHERE,
    LS_ARROW_WORK_ALONE
} ls_arrow_work;

ls_arrow_work ls_arrow_work_of(const ls_arrow_reader *reader, size_t index);

/* Gives each column of plain numbers a `source` in these batches, and reading then passes over it.
 * They must be checked, hold all the rows, and outlive the table. */
ls_status ls_arrow_borrow_numbers(ls_arrow_reader *reader, const struct ArrowArray *batches,
                                  size_t count, ls_error *err);

#endif
