// What each operator means for half precision, and how values pass through If and Loop.
#pragma once

#include "ir/graph.h"

namespace onnxport::half {

constexpr double kLargestHalf = 65504, kSmallestNormalHalf = 0x1p-14;
/// Other inputs may give values this many times larger or smaller than those that were measured.
constexpr double kHeadroom = 16;
constexpr double kLargestSafe = kLargestHalf / kHeadroom;
constexpr double kSmallestSafe = kSmallestNormalHalf * kHeadroom;
/// Constants of this many elements count as weights.
constexpr int64_t kSmallestWeight = 1024;

enum class Work : uint8_t {
  Product,     // where float16 saves time
  Moving,      // exact in either type
  Arithmetic,  // rounds once, and is safe in either type
  Reading,     // takes whichever type its operand has
  Norm,
  Softmax,
  Sum,
  Steep,       // magnifies the error or the range of an operand
  Positional,  // takes or gives coordinates
  Deciding,
  Recurrent,
  Control,  // If and Loop
  Other,
};

Work work_of(const Node& node);
/// Whether the operator's type can be changed at no risk other than that of its values' ranges.
bool is_ordinary(Work work);

/// Whether the input at `position` has the type of the first result, by the operator's schema. A
/// Cast's input counts too.
bool is_operand(const Node& node, size_t position);
std::vector<Value*> operands_of(const Node& node);

inline bool is_full(const Value* value) {
  return value != nullptr && !value->omitted && value->type.dtype == DType::Float32;
}
inline bool is_weight(const Value* value) {
  return is_full(value) && value->constant && value->constant->numel() >= kSmallestWeight;
}
/// Whether it reads or gives float32.
bool uses_full(const Node& node);

/// The size of the axis that a MatMul or a Gemm sums over, if that is known.
std::optional<Dim> inner_size(const Node& node);

/// `to` is an input of a body or a result of its node, and may be what `from` is.
struct Passage {
  const Value *from, *to;
};
std::vector<Passage> passages_into(const Node& node);
std::vector<Passage> passages_out_of(const Node& node);

/// Visits the nodes in order, and each passage where values take it. What one pass of a Loop hands
/// to the next arrives only in a second walk. The bodies of other operators are left out.
void walk(
    const Graph& graph, const std::function<void(Node&)>& visit,
    const std::function<void(Passage)>& pass = [](Passage) {});

}  // namespace onnxport::half
