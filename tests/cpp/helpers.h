// What several test files share.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "ir/tensor.h"
#include "support/diagnostic.h"

namespace onnxport {

/// The text of the Error that `action` throws; empty if it throws none.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.diagnostic.render();
  }
  return "";
}

/// 0, 1, 2, ... in row-major order.
inline Tensor counting(const Ints& shape, DType dtype = DType::Float32) {
  const int64_t count = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  return Tensor::of(dtype, shape, iota(0, count));
}

inline Tensor vector_of(const std::vector<double>& numbers, DType dtype = DType::Float32) {
  return Tensor::of(dtype, {std::ssize(numbers)}, numbers);
}

/// An empty folder that lasts as long as the test.
class InFolder : public testing::Test {
 protected:
  InFolder() {
    std::string pattern = testing::TempDir() + "onnxport-test-XXXXXX";
    folder = mkdtemp(pattern.data());
  }
  ~InFolder() override { std::filesystem::remove_all(folder); }

  std::vector<std::string> listing() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder))
      names.push_back(entry.path().filename());
    std::ranges::sort(names);
    return names;
  }

  std::string read(const std::string& name) const {
    std::ifstream file(folder / name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  std::filesystem::path folder;
};

}  // namespace onnxport
