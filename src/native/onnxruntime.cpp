// ONNX Runtime's C API, through the header-only wrapper that comes with it.
#include <onnxruntime_cxx_api.h>

#include "native/host.h"

namespace onnxport {
namespace {

template <typename Work>
auto calling_runtime(const Work& work) {
  try {
    return work();
  } catch (const Ort::Exception& failure) {
    throw Error("runtime-failed", "it raised: {}", failure.what());
  }
}

const char* c_string(const std::string& text) { return text.c_str(); }

Ort::Value to_value(const NamedTensor& input) {
  const Tensor& tensor = input.tensor;
  Ort::Value value = Ort::Value::CreateTensor(
      Ort::AllocatorWithDefaultOptions(), tensor.shape().data(), tensor.shape().size(),
      static_cast<ONNXTensorElementDataType>(tensor.dtype()));
  if (tensor.dtype() == DType::String) {
    size_t index = 0;
    for (const std::string& text : tensor.strings())
      std::ranges::copy(text, value.GetResizedStringTensorElementBuffer(index++, text.size()));
  } else {
    char* end = static_cast<char*>(value.GetTensorMutableRawData());
    tensor.stream([&](std::string_view piece) { end = std::ranges::copy(piece, end).out; });
  }
  return value;
}

/// A copy, because the value's memory goes with its session.
Tensor to_tensor(const Ort::Value& value) {
  const auto type = value.GetTensorTypeAndShapeInfo();
  const auto dtype = static_cast<DType>(type.GetElementType());
  const size_t count = type.GetElementCount();
  if (dtype == DType::String)
    return Tensor::of_strings(type.GetShape(), mapped(iota(0, count), [&](size_t index) {
                                return value.GetStringTensorElement(index);
                              }));
  const auto* data = static_cast<const char*>(value.GetTensorRawData());
  const auto bytes = std::make_shared<std::string>(data, data + (count * bits_of(dtype) + 7) / 8);
  return Tensor::of_bytes(dtype, type.GetShape(), *bytes, bytes);
}

/// The items of a map are its keys and its values.
Tensors leaves_of(const Ort::Value& value) {
  if (value == nullptr || !value.HasValue()) return {};
  if (value.IsTensor()) return {to_tensor(value)};
  Tensors leaves;
  for (int i = 0; i < static_cast<int>(value.GetCount()); ++i)
    leaves = std::move(leaves) + leaves_of(value.GetValue(i, Ort::AllocatorWithDefaultOptions()));
  return leaves;
}

class OnnxRuntime : public Runtime {
 public:
  std::string name() override { return "onnxruntime " + Ort::GetVersionString(); }
  void load(const std::filesystem::path& file) override { open(file, ORT_ENABLE_ALL); }
  void load_as_written(const std::filesystem::path& file) override { open(file, ORT_DISABLE_ALL); }

  Tensors run(const Feed& inputs) override {
    return mapped(run_nested(inputs), [](const Tensors& leaves) {
      if (leaves.size() != 1) throw Error("runtime-failed", "an output is not a tensor");
      return leaves[0];
    });
  }

  std::vector<Tensors> run_nested(const Feed& inputs) override {
    return calling_runtime([&] {
      const auto in = mapped(inputs, [](const NamedTensor& input) { return input.name.c_str(); });
      const std::vector<Ort::Value> values = mapped(inputs, to_value);
      const std::vector<std::string> outputs = session_->GetOutputNames();
      return mapped(session_->Run(Ort::RunOptions(), in.data(), values.data(), in.size(),
                                  mapped(outputs, c_string).data(), outputs.size()),
                    leaves_of);
    });
  }

 private:
  void open(const std::filesystem::path& file, GraphOptimizationLevel level) {
    session_.reset();  // never two models in memory
    calling_runtime([&] {
      if (!environment_) environment_.emplace(ORT_LOGGING_LEVEL_FATAL, "onnxport");
      Ort::SessionOptions options;
      options.SetGraphOptimizationLevel(level).SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
      options.AddConfigEntry("session.force_spinning_stop", "1");
      session_.emplace(*environment_, file.c_str(), options);
    });
  }

  std::optional<Ort::Env> environment_;
  std::optional<Ort::Session> session_;
};

}  // namespace

std::unique_ptr<Runtime> make_runtime() { return std::make_unique<OnnxRuntime>(); }

}  // namespace onnxport
