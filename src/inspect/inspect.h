// What an ONNX file takes, gives, needs and costs, found without running it.
#pragma once

#include "check/check.h"

namespace onnxport {

namespace inspect {
struct Listing;
}

/// Values for some of the named sizes.
using GivenSizes = std::map<std::string, int64_t>;

/// A count that may depend on the sizes.
struct Quantity {
  /// Python source over the named sizes.
  std::string formula;
  /// A short formula that it approaches at large sizes.
  std::string rough;
  /// Set if it depends on no size.
  std::optional<double> value;
  /// Something could not be counted; the notes say what.
  bool is_lower_bound = false;
};

struct Inspection {
  struct Port {
    std::string name;
    TensorType type;
  };
  struct Fit {
    std::string target;
    /// Empty if the file fits as it is.
    std::vector<std::string> obstacles;
  };

  std::filesystem::path path;
  size_t bytes = 0;
  size_t nodes = 0;
  int opset = 0;  // 0 if the file imports no standard operators
  std::string producer;
  /// Each size of the inputs, with its value if one was given.
  std::map<std::string, std::optional<int64_t>> sizes;
  std::vector<Port> inputs, outputs;
  /// Conditions on the sizes, as Python source.
  std::vector<std::string> requirements;
  /// The most frequent first.
  std::vector<std::pair<std::string, size_t>> operators;
  /// Elements, by type.
  std::map<DType, int64_t> parameters;
  size_t parameter_bytes = 0;
  Quantity flops;
  Quantity memory;  // in bytes
  std::vector<Fit> targets;
  std::vector<Problem> problems;
  std::vector<std::string> notes;
  /// The nodes, for comparisons and for the page.
  std::shared_ptr<const inspect::Listing> listing;

  int64_t parameter_count() const;
};

/// Throws Error only if the file cannot be read as a model at all, or if `sizes` break a
/// requirement that it checks. Sizes that it does not have are left out.
Inspection inspect_model(const std::filesystem::path& path, const GivenSizes& sizes,
                         const Interrupt& interrupt);

/// Long lists are cut short here; the JSON has everything.
std::string to_text(const Inspection& inspection);
std::string to_json(const Inspection& inspection);

}  // namespace onnxport
