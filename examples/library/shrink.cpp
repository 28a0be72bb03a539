// Simplifies an ONNX file and moves it to opset 17.
#include <onnxport/onnxport.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: shrink IN.onnx OUT.onnx\n";
    return 2;
  }
  try {
    const auto report = onnxport::api::convert(argv[1], argv[2], {.opset = 17});
    std::cout << "nodes: " << report.nodes << (report.verified ? ", verified\n" : ", not run\n");
  } catch (const onnxport::api::Error& error) {
    std::cerr << error.what() << '\n';
    return error.status;
  }
}
