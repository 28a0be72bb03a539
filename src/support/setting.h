#pragma once

#include <utility>

namespace onnxport {

/// Sets a variable until the end of the block.
template <typename T>
class Setting {
 public:
  Setting(T& variable, T value)
      : variable_(variable), before_(std::exchange(variable, std::move(value))) {}
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { variable_ = std::move(before_); }

 private:
  T& variable_;
  T before_;
};

}  // namespace onnxport
