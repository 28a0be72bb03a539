cmake_minimum_required(VERSION 3.25)
project(onnxport VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

find_package(fmt REQUIRED)

# One library for each folder of src/. A layer may use only the layers that it lists.
function(add_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  add_library(onnxport_${name} STATIC ${sources})
  target_include_directories(onnxport_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(onnxport_${name} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  target_link_libraries(onnxport_${name} PUBLIC ${ARGN})
endfunction()

add_layer(support fmt::fmt)
add_layer(dims onnxport_support)
add_layer(ir onnxport_dims)
add_layer(ops onnxport_ir)
add_layer(aten onnxport_ops)
add_layer(trace onnxport_aten)
