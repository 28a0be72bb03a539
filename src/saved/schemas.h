// What PyTorch declares about its operators, without PyTorch.
#pragma once

#include "aten/call.h"

namespace onnxport::saved {

/// How an operator treats the memory of its arguments.
enum MemoryUse : uint8_t {
  kFresh,
  /// It is written in other operators, and may hand back an argument without declaring so.
  kComposite,
  /// A result may be a view of the first argument.
  kView,
  kInPlace,
  /// As `unsqueeze_` does.
  kChangesView,
  kWritesOthers,
};

struct Schema {
  struct Parameter {
    std::string name;
    bool may_be_none = false;
    Arg otherwise;
  };

  /// `op` is like "aten::add_.Tensor". Null if there is none of that name.
  static const Schema* find(const std::string& op);

  std::vector<Parameter> parameters;
  MemoryUse memory = kFresh;
  /// The name of its lowering: "aten::add.Tensor".
  std::string functional;
};

}  // namespace onnxport::saved
