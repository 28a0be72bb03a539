# ONNX's messages, generated from the schema that the onnx wheel ships.

find_python_package(onnx onnx_folder)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

add_custom_command(
  OUTPUT ${generated}/onnx-ml.pb.cc ${generated}/onnx-ml.pb.h
  COMMAND protobuf::protoc --cpp_out=lite:${generated} -I ${onnx_folder} onnx-ml.proto
  DEPENDS ${onnx_folder}/onnx-ml.proto
  VERBATIM)

add_library(onnx_proto STATIC ${generated}/onnx-ml.pb.cc)
target_include_directories(onnx_proto SYSTEM PUBLIC ${generated})
target_link_libraries(onnx_proto PUBLIC protobuf::libprotobuf-lite)

add_custom_command(
  OUTPUT ${generated}/schemas.inc
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/schemas.py ${generated}/schemas.inc
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/schemas.py ${onnx_folder}/onnx-ml.proto ${onnx_folder}/version.py
  VERBATIM)
