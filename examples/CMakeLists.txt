# Builds the examples against an installed Tarn: cmake -S examples -B build/cmake -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 4.4)
project(tarn_examples CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(tarn 0.2 REQUIRED)

file(GLOB sources *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tarn::tarn)
endforeach()

# This example draws, so it needs the GL libraries itself.
find_package(PkgConfig)
if(PkgConfig_FOUND)
  pkg_check_modules(gl IMPORTED_TARGET egl glesv2)
endif()
if(gl_FOUND)
  add_executable(camera_loop gles/camera_loop.cpp)
  target_link_libraries(camera_loop PRIVATE tarn::tarn PkgConfig::gl)
endif()

add_executable(pooling_static pooling.cpp)
target_link_libraries(pooling_static PRIVATE tarn::static)
