/* Compiled programs. The process keeps the latest, so that a text seen before costs nothing. */
#ifndef LS_BACKEND_PJRT_COMPILER_H
#define LS_BACKEND_PJRT_COMPILER_H

#include "backend/pjrt/accelerator.h"
#include "backend/pjrt/plugin.h"
#include "base/proto/proto_writer.h"

/* XLA's CompileOptionsProto. `ids` are by replica and then by core. */
ls_proto_writer ls_compile_options(ls_device_layout layout, const int *ids);

/* `purpose` begins the name of its file, if the accelerator dumps programs. */
ls_status ls_compile(const ls_accelerator *accelerator, const char *purpose, const ls_buffer *text,
                     PJRT_LoadedExecutable **out, ls_error *err);
void ls_compiled_release(const PJRT_LoadedExecutable *code);

#endif
