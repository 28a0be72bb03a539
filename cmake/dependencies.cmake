# What the build needs from the system and from Python.

function(report_missing what packages)
  message(FATAL_ERROR "${what} was not found. On Debian or Ubuntu, install it with:\n"
                      "  sudo apt-get install ${packages}")
endfunction()

macro(find_system_package name packages)
  find_package(${name} QUIET ${ARGN})
  if(NOT ${name}_FOUND)
    report_missing(${name} "${packages}")
  endif()
endmacro()

# Sets `result` to the folder of an installed Python package, without importing it.
function(find_python_package name result)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "import importlib.util as u; print(u.find_spec('${name}').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    message(FATAL_ERROR "The Python package ${name} was not found. Install it with:\n"
                        "  ${Python_EXECUTABLE} -m pip install ${name}")
  endif()
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

find_system_package(fmt libfmt-dev)
find_system_package(CLI11 libcli11-dev)
find_system_package(nlohmann_json nlohmann-json3-dev)
find_system_package(Protobuf libprotobuf-dev)
if(NOT Protobuf_PROTOC_EXECUTABLE)
  report_missing(protoc protobuf-compiler)
endif()

# Debian's package file for libzip fails unless its tools are installed too.
find_path(LIBZIP_HEADERS zip.h)
find_library(LIBZIP_LIBRARY zip)
if(NOT LIBZIP_HEADERS OR NOT LIBZIP_LIBRARY)
  report_missing(libzip libzip-dev)
endif()
add_library(libzip UNKNOWN IMPORTED)
set_target_properties(libzip PROPERTIES IMPORTED_LOCATION ${LIBZIP_LIBRARY}
                                        INTERFACE_INCLUDE_DIRECTORIES ${LIBZIP_HEADERS})

if(ONNXPORT_PYTHON)
  find_system_package(Python python3-dev 3.11 COMPONENTS Interpreter Development.Module)
  find_python_package(nanobind nanobind_folder)
  find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder}/cmake)
else()
  # Only to read the schemas of the onnx package while building.
  find_system_package(Python python3 3.11 COMPONENTS Interpreter)
endif()
