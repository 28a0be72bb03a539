#include "aten/arguments.h"

#include <cmath>

#include "aten/common.h"
#include "ops/open.h"

namespace onnxport {
namespace {

/// PyTorch applies a number to half floats in float32, so it need not fit in a half.
bool exceeds_half(const Arg& arg) {
  const Expr* number = arg.get<Expr>();
  if (number == nullptr) return false;
  if (!number->is_constant()) return true;
  const double size = std::abs(number->number());
  return std::isfinite(size) && size != 0 && (size > 65504 || size < 0x1p-14);
}

DType common_type_of(const Call& call) {
  std::vector<Operand> operands;
  for (const Arg& arg : part(call.args, 0, 2)) {
    if (const Val* tensor = arg.get<Val>()) operands.emplace_back(*tensor);
    if (const Expr* number = arg.get<Expr>()) operands.emplace_back(*number);
  }
  return common_type(operands);
}

}  // namespace

Arguments::Arguments(const Call& call, Promote promote, Written written)
    : call_(call), written_(written) {
  if (promote == Promote::None) return;
  promoted_ = working_ = promote == Promote::Comparison ? common_type_of(call) : call.dtype;
  if (promote == Promote::ToResult) return;
  // In place, the result is narrowed to the destination only after it is computed.
  if (call.in_place) promoted_ = common_type_of(call);
  if (promote == Promote::Arithmetic && *promoted_ == DType::Float16 &&
      std::ranges::any_of(call.args, exceeds_half))
    promoted_ = DType::Float32;
  working_ = arithmetic_type(*promoted_);
}

const Arg& Arguments::advance() {
  static const Arg none;
  return ++position_ <= call_.args.size() ? call_.args[position_ - 1] : none;
}

template <typename T>
const T& Arguments::held(const Arg& arg, std::string_view wanted) const {
  if (const T* value = arg.get<T>()) return *value;
  throw unsupported(
      fmt::format("`{}` with anything but {} as argument {}", call_.op, wanted, position_),
      "pass that argument in its usual form");
}

std::span<const Arg> Arguments::items_of(const Arg& arg) {
  if (const auto* list = arg.get<std::vector<Arg>>()) return *list;
  return {&arg, arg.is_none() ? 0U : 1U};
}

Val Arguments::read(const Arg& arg, As<Val>) const {
  if (!promoted_ || arg.is_none()) return read(arg, As<Unpromoted>());
  return cast(read(arg, As<Operand>()).as(arg.get<Val>() ? *working_ : *promoted_), *working_);
}

Unpromoted Arguments::read(const Arg& arg, As<Unpromoted>) const {
  if (arg.is_none()) return {};
  if (const Expr* number = arg.get<Expr>()) return {scalar(*number, common_type({*number}))};
  return {held<Val>(arg, "a tensor")};
}

Operand Arguments::read(const Arg& arg, As<Operand>) const {
  if (arg.is_none()) return Val();
  if (const Expr* number = arg.get<Expr>()) return *number;
  const Val tensor = held<Val>(arg, "a tensor or a number");
  return promoted_ ? cast(cast(tensor, *promoted_), *working_) : tensor;
}

Expr Arguments::read(const Arg& arg, As<Expr>) const {
  const Val* tensor = arg.get<Val>();
  return tensor != nullptr ? number_in(*tensor) : held<Expr>(arg, "a number");
}

int64_t Arguments::read(const Arg& arg, As<int64_t>) const {
  const Expr number = read(arg, As<Expr>());
  return pinned(number.sort() == Sort::Real ? trunc(number) : number, call_.op).integer();
}

double Arguments::read(const Arg& arg, As<double>) const {
  return pinned(read(arg, As<Expr>()), call_.op).number();
}

bool Arguments::read(const Arg& arg, As<bool>) const {
  return decide(truth(read(arg, As<Expr>())));
}

std::string Arguments::read(const Arg& arg, As<std::string>) const {
  return held<std::string>(arg, "a string");
}

DType Arguments::read(const Arg& arg, As<DType>) const {
  return held<DType>(arg, "an element type");
}

}  // namespace onnxport
