# ONNX export, which is optional. protobuf-c makes its code from the installed onnx.proto.

pkg_check_modules(protobuf_c QUIET IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c)
find_path(ONNX_PROTO_DIR onnx.proto PATH_SUFFIXES onnx)
lockstep_feature(with_onnx LOCKSTEP_ONNX "ONNX export"
  protobuf_c_FOUND libprotobuf-c-dev PROTOC_C protobuf-c-compiler ONNX_PROTO_DIR libonnx-dev)
if(NOT with_onnx)
  return()
endif()

# While configuring, so that clang-tidy finds the header in a tree that has not been built.
set(generated ${PROJECT_BINARY_DIR}/generated)
set(proto ${ONNX_PROTO_DIR}/onnx.proto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${proto} ${PROTOC_C})
file(MAKE_DIRECTORY ${generated}/new)
execute_process(COMMAND ${PROTOC_C} --c_out=${generated}/new -I${ONNX_PROTO_DIR} ${proto}
  COMMAND_ERROR_IS_FATAL ANY)
foreach(name onnx.pb-c.c onnx.pb-c.h)
  file(COPY_FILE ${generated}/new/${name} ${generated}/${name} ONLY_IF_DIFFERENT)
endforeach()

file(GLOB onnx_sources CONFIGURE_DEPENDS src/export/onnx/*.c)
target_sources(lockstep_objects PRIVATE ${onnx_sources} ${generated}/onnx.pb-c.c)
target_include_directories(lockstep_objects SYSTEM PRIVATE ${generated})
set_source_files_properties(${generated}/onnx.pb-c.c PROPERTIES COMPILE_OPTIONS -w)
set_source_files_properties(src/export/export.c PROPERTIES COMPILE_DEFINITIONS LS_HAVE_ONNX)
lockstep_link_optional(protobuf_c)
