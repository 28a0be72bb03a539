// The table of lowerings as a list, for the manual and the tests.
#pragma once

#include <string>
#include <vector>

namespace onnxport {

struct ListedLowering {
  /// As in families.inc.
  std::string family;
  /// The overloads that share it: "aten::add.Tensor", "aten::add.Scalar".
  std::vector<std::string> names;
};

std::vector<ListedLowering> listed_lowerings();

}  // namespace onnxport
