/* Takes a serialized tf.train.Example apart. Everything points into its bytes. */
#ifndef LS_DATA_FORMATS_TF_EXAMPLE_H
#define LS_DATA_FORMATS_TF_EXAMPLE_H

#include "base/proto/protobuf.h"
#include "data/formats/typed_cells.h"

typedef struct ls_tf_feature {
    ls_text name;
    size_t count; /* of values */

    /* What is left to read at each level. */
    uint64_t kind;
    ls_proto entry, feature, list, packed;
} ls_tf_feature;

/* Fills `features`, having checked all of them. Fails with LS_BAD_DATA and no place. */
ls_status ls_tf_example_parse(ls_text bytes, ls_buffer *features, ls_error *err);

/* Gives the next of its `count` values. */
ls_typed_value ls_tf_feature_next(ls_tf_feature *feature, ls_spelling *room);

#endif
