/* Reads a LevelDB table, the form of a TensorFlow checkpoint's index. */
#ifndef LS_IMPORT_TENSORFLOW_LEVELDB_TABLE_H
#define LS_IMPORT_TENSORFLOW_LEVELDB_TABLE_H

#include "base/arena.h"
#include "base/proto/protobuf.h"
#include "base/text/text.h"

/* The key is valid during the call, and the value as long as the arena. */
typedef ls_status ls_leveldb_visitor(void *context, ls_text key, ls_proto value, ls_error *err);

/* Visits each entry, in the file's order. A change to any byte gives LS_DAMAGED, with a message
 * that does not name the file. */
ls_status ls_leveldb_read(const char *path, ls_arena *arena, ls_leveldb_visitor *visit,
                          void *context, ls_error *err);

#endif
