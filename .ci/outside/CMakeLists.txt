# An application that takes Tarn from the source archive, -DTARN_ARCHIVE=FILE.
cmake_minimum_required(VERSION 4.4)
project(outside CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(FetchContent)
file(SHA256 ${TARN_ARCHIVE} archive_hash)
FetchContent_Declare(tarn URL ${TARN_ARCHIVE} URL_HASH SHA256=${archive_hash})
block()
  # Flags that applications really set for everything, and that Tarn must withstand.
  add_compile_options(-ffast-math -fno-exceptions -fno-rtti)
  FetchContent_MakeAvailable(tarn)
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
endblock()

get_filename_component(repository ../.. ABSOLUTE)
add_executable(pooling ${repository}/examples/pooling.cpp)
target_link_libraries(pooling PRIVATE tarn::tarn)

# Tarn's own tests, against the library that the archive builds. They include its private headers.
set(googletest /usr/src/googletest/googletest)
add_library(googletest OBJECT ${googletest}/src/gtest-all.cc ${googletest}/src/gtest_main.cc)
target_include_directories(googletest SYSTEM PUBLIC ${googletest} ${googletest}/include)
file(GLOB_RECURSE tests ${repository}/tests/*.cpp)
# The stage runs no GLES test.
list(FILTER tests EXCLUDE REGEX "/tests/(.*/)?(no_gles/|gles/.*_test.cpp)")
foreach(file IN LISTS tests)
  cmake_path(GET file PARENT_PATH directory)
  string(MAKE_C_IDENTIFIER ${directory} group)
  set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${group})
endforeach()
add_executable(tarn-tests ${tests})
set_target_properties(tarn-tests PROPERTIES CXX_STANDARD 23 UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_include_directories(tarn-tests PRIVATE ${repository})
target_compile_definitions(tarn-tests PRIVATE $<TARGET_PROPERTY:tarn_hot_objects,COMPILE_DEFINITIONS>)
target_precompile_headers(tarn-tests PRIVATE <algorithm> <random> <ranges> <format> <gtest/gtest.h> <tarn/tarn.h>)
# Without optimization, the reference takes longer under qemu than all of this takes to compile.
target_compile_options(tarn-tests PRIVATE -O1)
target_link_options(tarn-tests PRIVATE -Wl,--wrap=calloc)
target_link_libraries(tarn-tests PRIVATE tarn::static googletest)
