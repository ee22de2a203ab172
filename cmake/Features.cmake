# The optional features. Each option is AUTO (build it if its packages are installed), ON (fail
# without them) or OFF.

# lockstep_feature(RESULT OPTION DESCRIPTION [FOUND PACKAGE]...)
# Sets RESULT to whether the feature is built, and prints that. Each FOUND is a variable that is true
# if its PACKAGE is installed.
function(lockstep_feature result option description)
  # In the cache of release 0.1, ON was the default and meant what AUTO does.
  get_property(help CACHE ${option} PROPERTY HELPSTRING)
  if(help MATCHES ", if .* installed$" AND "$CACHE{${option}}")
    unset(${option} CACHE)
  endif()
  set(${option} AUTO CACHE STRING "AUTO, ON or OFF")
  set_property(CACHE ${option} PROPERTY STRINGS AUTO ON OFF)
  string(TOUPPER "${${option}}" choice)
  if(NOT choice MATCHES "^(AUTO|ON|OFF|TRUE|FALSE|YES|NO|1|0)$")
    message(FATAL_ERROR "${option} is '${${option}}'; give AUTO, ON or OFF")
  endif()

  set(missing "")
  while(ARGN)
    list(POP_FRONT ARGN found package)
    if(NOT ${found})
      list(APPEND missing "${package}")
    endif()
  endwhile()
  list(JOIN missing ", " missing)

  set(${result} FALSE PARENT_SCOPE)
  if(NOT choice)
    message(STATUS "lockstep: ${description}: no, as ${option} is OFF")
  elseif(NOT missing)
    message(STATUS "lockstep: ${description}: yes")
    set(${result} TRUE PARENT_SCOPE)
  elseif(choice STREQUAL "AUTO")
    message(STATUS "lockstep: ${description}: no, it needs ${missing}")
  else()
    message(SEND_ERROR "${option} is ON, but it needs ${missing}. Install that, or give "
      "-D${option}=AUTO.")
  endif()
endfunction()

# Links the library with one that pkg_check_modules has found under this prefix.
macro(lockstep_link_optional prefix)
  foreach(library lockstep_objects lockstep_shared lockstep_static)
    target_link_libraries(${library} PRIVATE PkgConfig::${prefix})
  endforeach()
  list(APPEND optional_libraries ${${prefix}_LIBRARIES})
endmacro()
