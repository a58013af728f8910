cmake_minimum_required(VERSION 3.26)
project(perfatlas LANGUAGES C)

set(CMAKE_C_STANDARD 11)
find_package(Python REQUIRED COMPONENTS Interpreter Development.SABIModule)
option(PERFATLAS_SANITIZE "Build with the address and undefined-behaviour sanitisers" OFF)

# The extension perfatlas.STUDY.MODULE, from every C file in the native/ folder of a part of the study.
function(add_native study part module)
  string(REPLACE _native "" target ${study}${module})  # a study's main extension bears its name
  set(folder ${PROJECT_SOURCE_DIR}/src/perfatlas/${study}/${part}/native)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  # The extension holds a digest of its sources, by which the workflow notices that it is stale.
  file(GLOB_RECURSE everything ${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${everything})
  execute_process(COMMAND ${Python_EXECUTABLE} -I ${PROJECT_SOURCE_DIR}/src/perfatlas/core/caching/meaning.py ${folder}
    OUTPUT_VARIABLE digest OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(stamp ${PROJECT_BINARY_DIR}/${target}_stamp.c)
  file(WRITE ${stamp} "__attribute__((visibility(\"default\"))) const char perfatlas_sources[] = \"${digest}\";\n")
  python_add_library(${target} MODULE USE_SABI 3.11 WITH_SOABI ${sources} ${stamp})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${module} LIBRARY_OUTPUT_DIRECTORY ${study} C_VISIBILITY_PRESET hidden)
  target_compile_options(${target} PRIVATE -Wall -Wextra)
  target_link_libraries(${target} PRIVATE m)
  if(PERFATLAS_SANITIZE)
    target_compile_options(${target} PRIVATE -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=address,undefined)
  endif()
  include(${folder}/options.cmake OPTIONAL)
  install(TARGETS ${target} LIBRARY DESTINATION perfatlas/${study})
endfunction()

add_native(locality engine _native)
add_native(solver krylov _native)
add_native(solver matrices _numbers)

# A wheel carries the workflow; an editable install reads it from the checkout.
if(NOT SKBUILD_STATE STREQUAL "editable")
  install(FILES Snakefile requirements.lock DESTINATION perfatlas/packaged)
  install(DIRECTORY rules scripts config envs profiles DESTINATION perfatlas/packaged
    PATTERN __pycache__ EXCLUDE)
endif()
