// Reads the arguments of a call in order, each as the C++ type that a lowering asks for.
#pragma once

#include "aten/call.h"
#include "ops/ops.h"

namespace onnxport {

/// How the `Val`, `Vals` and `Operand` parameters of a lowering get their element type.
enum class Promote : uint8_t {
  /// Tensors keep theirs.
  None,
  /// All take the type of PyTorch's result.
  ToResult,
  /// The same, then widened to a type that has arithmetic; the first result is cast back.
  Arithmetic,
  /// All take PyTorch's common type of the first two arguments, widened likewise.
  Comparison,
};

/// An argument that does not affect the result.
struct Ignored {};
/// A tensor that promotion leaves alone: a mask or indices.
struct Unpromoted : Val {};
/// The element type of PyTorch's first result. It stands for no argument.
struct ResultType {
  DType dtype;
  operator DType() const { return dtype; }  // NOLINT: implicit
};
/// What is stored through result `index` of a view. It stands for no argument.
struct Written {
  Val value;
  size_t index = 0;
};

/// None is an empty `Val`, an empty list or `nullopt`. A number where a `Val` is wanted becomes a
/// tensor of no axes, and one where a list is wanted a list of one. `Expr` and `Dims` may vary with
/// sizes; `bool` branches on them, and `int64_t`, `double` and `Ints` pin them.
class Arguments {
 public:
  Arguments(const Call& call, Promote promote, Written written = {});

  template <typename T>
  T next() {
    if constexpr (std::is_same_v<T, ResultType>) {
      return {call_.dtype};
    } else if constexpr (std::is_same_v<T, Written>) {
      return written_;
    } else {
      return read(advance(), As<T>());
    }
  }

 private:
  template <typename T>
  using As = std::type_identity<T>;

  const Arg& advance();
  template <typename T>
  const T& held(const Arg& arg, std::string_view wanted) const;

  Val read(const Arg& arg, As<Val>) const;
  Unpromoted read(const Arg& arg, As<Unpromoted>) const;
  Operand read(const Arg& arg, As<Operand>) const;
  Expr read(const Arg& arg, As<Expr>) const;
  int64_t read(const Arg& arg, As<int64_t>) const;
  double read(const Arg& arg, As<double>) const;
  bool read(const Arg& arg, As<bool>) const;
  std::string read(const Arg& arg, As<std::string>) const;
  DType read(const Arg& arg, As<DType>) const;
  static Ignored read(const Arg& /*arg*/, As<Ignored>) { return {}; }
  static Arg read(const Arg& arg, As<Arg>) { return arg; }

  template <typename T>
  std::optional<T> read(const Arg& arg, As<std::optional<T>>) const {
    if (arg.is_none()) return std::nullopt;
    return read(arg, As<T>());
  }
  template <typename T>
  std::vector<T> read(const Arg& arg, As<std::vector<T>>) const {
    std::vector<T> items;
    for (const Arg& item : items_of(arg)) items.push_back(read(item, As<T>()));
    return items;
  }
  static std::span<const Arg> items_of(const Arg& arg);

  const Call& call_;
  Written written_;
  std::optional<DType> promoted_, working_;
  size_t position_ = 0;
};

}  // namespace onnxport
