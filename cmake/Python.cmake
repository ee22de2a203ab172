# The Python package, laid out in python/ of the build tree, so that it runs from there. One build
# serves every Python from 3.10 on, as it uses only the stable ABI.

find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
lockstep_feature(with_python LOCKSTEP_PYTHON "the Python package" Python_FOUND python3-dev)
if(NOT with_python)
  return()
endif()

set(package_dir ${PROJECT_BINARY_DIR}/python/lockstep)
file(GLOB extension_sources CONFIGURE_DEPENDS python/extension/*.c)
add_library(lockstep_python MODULE ${extension_sources})
target_compile_definitions(lockstep_python PRIVATE Py_LIMITED_API=0x030A0000)
target_include_directories(lockstep_python PRIVATE src)
target_link_libraries(lockstep_python PRIVATE lockstep_cli lockstep_static Python::Module)
# The process may also hold another version of a library that is linked in.
target_link_options(lockstep_python PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(lockstep_python PROPERTIES
  PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package_dir})

file(MAKE_DIRECTORY ${package_dir})
file(GLOB package_files CONFIGURE_DEPENDS python/lockstep/*.py* python/lockstep/py.typed)
foreach(file ${package_files})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package_dir}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/_lockstep_command.py
  ${PROJECT_BINARY_DIR}/python/_lockstep_command.py SYMBOLIC)

# For pip. pyproject.toml adds the package's Python files.
if(SKBUILD)
  install(TARGETS lockstep_python DESTINATION lockstep)
  install(FILES python/_lockstep_command.py DESTINATION .)
endif()
