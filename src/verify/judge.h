// Whether a file's results in one case are the reference's. Private to this layer.
#pragma once

#include "verify/cases.h"
#include "verify/compare.h"

namespace onnxport {

/// More runs are made only if the results differ.
class Judge {
 public:
  Judge(Case& tried, Reference& reference, Reference& file)
      : case_(tried), reference_(reference), file_(file) {}

  /// The error, if the output differs.
  std::optional<Error> check(const std::string& name, size_t output, const Tensors& got,
                             bool types_only);
  /// What the reference means, which a runtime's optimizations may have changed.
  const Results& meant() const {
    return reference_as_written_ ? *reference_as_written_ : case_.expected;
  }

 private:
  double own_error(size_t output, size_t i) const;
  Comparison with_noise(const Tensor& got, size_t output, size_t i);
  std::optional<Results> attempt(const std::function<Results()>& run) const;

  Case& case_;
  Reference& reference_;
  Reference& file_;
  std::vector<Results> noisy_;
  std::optional<Results> reference_as_written_, file_as_written_;
};

}  // namespace onnxport
