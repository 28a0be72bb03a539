// The table of lowerings. A lowering is a function whose signature is the ATen schema:
//
//   Val lerp(Val start, Val end, Val weight) { return start + weight * (end - start); }
//   table.add("lerp.Scalar lerp.Tensor", lerp, Promote::Arithmetic);
//
// It returns `Val` or `Vals`, and may leave off trailing arguments that do not affect the result.
// arguments.h lists the types of parameters, and families.inc the files of lowerings.
#pragma once

#include <tuple>

#include "aten/arguments.h"
#include "aten/common.h"

namespace onnxport {

/// A function or lambda, called with the arguments that its parameters ask for.
class Lowering {
 public:
  Lowering() = default;
  template <typename Result, typename... Parameters>
  Lowering(Result (*function)(Parameters...))  // NOLINT: implicit
      : run_(bind<Parameters...>(function)) {}
  template <typename Lambda, typename = decltype(&Lambda::operator())>
  Lowering(Lambda lambda) : run_(bind_lambda(lambda, &Lambda::operator())) {}  // NOLINT: implicit

  explicit operator bool() const { return static_cast<bool>(run_); }
  Vals operator()(Arguments arguments) const { return (*run_)(arguments); }
  /// The same for copies of one lowering.
  const void* identity() const { return run_.get(); }

 private:
  using Run = std::function<Vals(Arguments&)>;
  using Shared = std::shared_ptr<const Run>;

  template <typename... Parameters, typename Function>
  static Shared bind(Function function) {
    return std::make_shared<Run>([function](Arguments& arguments) {
      // Braces read the arguments from left to right.
      return Vals{std::apply(function, std::tuple<std::decay_t<Parameters>...>{
                                           arguments.next<std::decay_t<Parameters>>()...})};
    });
  }
  template <typename Lambda, typename Result, typename... Parameters>
  static Shared bind_lambda(Lambda lambda, Result (Lambda::* /*call*/)(Parameters...) const) {
    return bind<Parameters...>(lambda);
  }

  Shared run_;
};

class Table {
 public:
  struct Entry {
    Lowering lowering;
    Promote promote = Promote::None;
    Lowering write_back;
  };

  /// `names` are overloads without "aten::", separated by spaces.
  void add(std::string_view names, Lowering lowering, Promote promote = Promote::None);
  /// `write_back` takes a `Written` and the view's arguments, and gives the new first argument.
  /// A view added without one is written by scattering to the positions that it reads.
  void add_view(std::string_view names, Lowering lowering, Lowering write_back);

  const std::map<std::string, Entry>& entries() const { return entries_; }

 private:
  void insert(std::string_view names, const Entry& entry);

  std::map<std::string, Entry> entries_;
};

}  // namespace onnxport
