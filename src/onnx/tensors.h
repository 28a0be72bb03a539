// Tensors from and to ONNX's messages. Private to this layer.
#pragma once

#include "ir/graph.h"
#include "onnx/external_data.h"

namespace onnxport {

template <typename Content>
struct Stored {
  Content content;
  std::string name;
  std::shared_ptr<const Extras> extras;
};

/// Null if there are no `fields`.
std::shared_ptr<const Extras> extras_of(std::string fields);
DType dtype_numbered(int number);

class TensorReader {
 public:
  /// `owner` keeps the messages alive, so that tensors can borrow their bytes.
  TensorReader(std::shared_ptr<const void> owner, const std::filesystem::path& model)
      : owner_(std::move(owner)), external_(model) {}

  Stored<Tensor> dense(std::string_view message);
  Stored<SparseTensor> sparse(std::string_view message);
  const ExternalData& external() const { return external_; }

 private:
  std::shared_ptr<const void> owner_;
  ExternalData external_;
};

/// A TensorProto up to where the bytes of `tensor` are to follow. It holds no strings.
std::string tensor_head(const Tensor& tensor, const std::string& name, const Extras* extras);
/// A TensorProto whose bytes are in the file `location`.
std::string external_tensor(const Tensor& tensor, const std::string& name, const Extras* extras,
                            const std::string& location, size_t offset);
std::string whole_tensor(const Tensor& tensor, const std::string& name = "",
                         const Extras* extras = nullptr);
std::string whole_tensor(const SparseTensor& sparse, const std::string& name = "",
                         const Extras* extras = nullptr);

}  // namespace onnxport
