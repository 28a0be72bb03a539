# The program and the library that need no Python. The layers are linked into the library and
# hidden there, so that its users see one header and no other package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

function(add_native_object name)
  add_library(${name} OBJECT ${ARGN})
  target_compile_options(${name} PRIVATE ${warnings})
  target_link_libraries(${name} PUBLIC onnxport_cli)
endfunction()

add_native_object(onnxport_native src/native/arrays.cpp src/native/host.cpp src/native/library.cpp)
add_native_object(onnxport_no_runtime src/native/no_runtime.cpp)

add_library(onnxport SHARED)
set_target_properties(onnxport PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(onnxport INTERFACE cxx_std_20)
target_include_directories(onnxport INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(onnxport PRIVATE onnxport_native)

find_package(onnxruntime 1.22 CONFIG QUIET)
if(onnxruntime_FOUND)
  message(STATUS "The native program verifies on ONNX Runtime ${onnxruntime_VERSION}")
  get_target_property(runtime_headers onnxruntime::onnxruntime INTERFACE_INCLUDE_DIRECTORIES)
  get_target_property(runtime_library onnxruntime::onnxruntime LOCATION)
  cmake_path(GET runtime_library PARENT_PATH runtime_folder)
  add_native_object(onnxport_runtime src/native/onnxruntime.cpp)
  # conda-forge keeps the headers one level deeper than other packages do.
  list(TRANSFORM runtime_headers APPEND /core/session)
  target_include_directories(onnxport_runtime SYSTEM PRIVATE ${runtime_headers})
  target_link_libraries(onnxport_runtime PUBLIC onnxruntime::onnxruntime)
  target_link_libraries(onnxport PRIVATE onnxport_runtime)
  # It may need a newer libstdc++ that lies beside it, which programs must then load as well.
  target_link_directories(onnxport PUBLIC $<1:${runtime_folder}>)
else()
  message(STATUS "ONNX Runtime was not found, so the native program cannot verify")
  target_link_libraries(onnxport PRIVATE onnxport_no_runtime)
endif()

add_executable(onnxport_program src/native/main.cpp)
target_compile_options(onnxport_program PRIVATE ${warnings})
target_include_directories(onnxport_program PRIVATE src)
target_link_libraries(onnxport_program PRIVATE onnxport onnxport_support)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(onnxport PROPERTIES INSTALL_RPATH "${runtime_folder}")
set_target_properties(onnxport_program PROPERTIES OUTPUT_NAME onnxport
                      INSTALL_RPATH "$ORIGIN/${to_libraries};${runtime_folder}")

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/onnxport)
write_basic_package_version_file(onnxportConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS onnxport_program COMPONENT native)
install(TARGETS onnxport EXPORT onnxportConfig COMPONENT native)
install(EXPORT onnxportConfig NAMESPACE onnxport:: DESTINATION ${package_folder} COMPONENT native)
install(FILES ${PROJECT_BINARY_DIR}/onnxportConfigVersion.cmake DESTINATION ${package_folder}
        COMPONENT native)
install(FILES src/native/onnxport.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/onnxport
        COMPONENT native)

if(ONNXPORT_TESTS)
  add_executable(onnxport_without_runtime src/native/main.cpp)
  target_link_libraries(onnxport_without_runtime PRIVATE onnxport_native onnxport_no_runtime)
endif()
