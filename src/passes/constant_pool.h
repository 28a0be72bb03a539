// Finding equal constants while reading as few of their bytes as will do.
#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace onnxport::passes {

class ConstantPool {
 public:
  /// The first constant seen that has the type, shape and bits of `value`. A small one gets its
  /// `elements`.
  Value* first_equal_to(Value* value);

 private:
  /// Constants that start alike. Only those after the first are hashed whole.
  struct Group {
    Value* first = nullptr;
    std::unordered_multimap<size_t, Value*> by_hash;
  };

  Value* find_or_add(Value* value);

  std::unordered_map<size_t, Group> groups_;
  std::vector<bool> is_first_;  // by value
};

}  // namespace onnxport::passes
