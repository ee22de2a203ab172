# ONNX export, which is optional. protobuf-c makes its code from the installed onnx.proto.

option(LOCKSTEP_ONNX "Export to ONNX, if protobuf-c and onnx.proto are installed" ON)
if(NOT LOCKSTEP_ONNX)
  return()
endif()

pkg_check_modules(protobuf_c IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c)
find_path(ONNX_PROTO_DIR onnx.proto PATH_SUFFIXES onnx)
if(NOT protobuf_c_FOUND OR NOT PROTOC_C OR NOT ONNX_PROTO_DIR)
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
foreach(library lockstep_objects lockstep_shared lockstep_static)
  target_link_libraries(${library} PRIVATE PkgConfig::protobuf_c)
endforeach()
