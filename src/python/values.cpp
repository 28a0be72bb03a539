#include "python/values.h"

#include <cmath>

#include "python/arguments.h"
#include "python/numbers.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

/// A made-up value may become a size.
constexpr double kLargestMadeUp = 4096;

/// Gives a reading that is new the value that the example has, or a harmless one away from it.
void observe_value(Session& session, Expr reading, Expr value) {
  const Expr symbol = reading.symbols().at(0);
  if (session.facts().point().has(symbol)) return;
  const double magnitude = std::abs(value.number());
  const bool is_harmless = magnitude <= kLargestMadeUp &&
                           (symbol.is_variable() || value.number() >= 0) &&
                           (value.sort() != Sort::Real || magnitude > 0);
  if (session.recorder().epoch() != 0 && !is_harmless)
    value = value.sort() == Sort::Real ? Expr::real(1) : 1;
  session.facts().assign(symbol, value);
}

}  // namespace

Expr item_of(Session& session, nb::handle tensor) {
  Recorder& recorder = session.recorder();
  const Val value = session.tracker().read(tensor);
  recorder.require(eq(value.numel(), 1));
  recorder.keep_to_legal_sizes();
  // This raises as PyTorch does if there is not exactly one element.
  const nb::object real = concrete(session, tensor).attr("item")();
  if (value->elements) return value->elements->front();
  const std::optional<Expr> number = expr_of(real);
  if (!number)
    throw Error("unsupported-type", "this reads a number that is complex or too large")
        .help("keep it a tensor");
  const Expr reading = recorder.read(value);
  observe_value(session, reading, *number);
  return reading;
}

}  // namespace onnxport::python
