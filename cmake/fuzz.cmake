# The readers and the shape parser alone, compiled again under the sanitizers.

file(GLOB readers CONFIGURE_DEPENDS src/support/*.cpp src/dims/*.cpp src/ir/*.cpp src/onnx/*.cpp)
add_executable(onnxport_fuzz EXCLUDE_FROM_ALL ${readers} src/ops/schema.cpp src/native/arrays.cpp
               ${generated}/schemas.inc tests/fuzz/fuzz.cpp tests/fuzz/mutator.cpp)
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_compile_options(onnxport_fuzz PRIVATE ${warnings} ${sanitizers} -O0 -g1)
target_compile_definitions(onnxport_fuzz PRIVATE _GLIBCXX_ASSERTIONS ONNXPORT_VERSION="fuzz")
target_include_directories(onnxport_fuzz PRIVATE src)
target_link_options(onnxport_fuzz PRIVATE ${sanitizers})
target_link_libraries(onnxport_fuzz PRIVATE fmt::fmt onnx_proto libzip)
# Otherwise clang-tidy would check each of these files twice.
set_target_properties(onnxport_fuzz PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
