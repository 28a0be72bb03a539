#include "python/results.h"

#include <nanobind/stl/vector.h>

#include "aten/complex.h"
#include "python/errors.h"
#include "python/tensors.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

Ints strides_of(nb::handle tensor) { return nb::cast<Ints>(tensor.attr("stride")()); }

/// Whether the elements fill their memory, with the axes in some order.
bool has_no_gaps(const Ints& shape, const Ints& strides) {
  Ints order = iota(0, std::ssize(shape));
  std::ranges::sort(order, {}, [&](int64_t i) { return strides[i]; });
  int64_t inside = 1;
  return std::ranges::all_of(order, [&](int64_t i) {
    return shape[i] == 1 || strides[i] == std::exchange(inside, inside * shape[i]);
  });
}

/// PyTorch's strides are known only at the present sizes, so this asks whether they are typical.
Layout layout_of(Session& session, const Schema& schema, Layout operands, const Dims& shape,
                 const Ints& strides) {
  if (shape.size() != strides.size() || !(session.kernel_ran || schema.is_pointwise))
    return Layout::Unknown;
  const Ints now = session.facts().point().integers(shape);
  int64_t long_axes = 0, hidden_axes = 0;  // an axis of one element does not show its place
  for (size_t i = 0; i < now.size(); ++i) {
    long_axes += shape[i] == 1 ? 0 : 1;
    hidden_axes += !shape[i].is_constant() && now[i] <= 1 ? 1 : 0;
  }
  if (long_axes <= 1 && has_no_gaps(now, strides)) return Layout::RowMajor;
  const Ints row_major = contiguous_strides(now);
  const bool is_row_major = std::ranges::all_of(iota(0, std::ssize(now)), [&](int64_t i) {
    return strides[i] == row_major[i] || (now[i] <= 1 && schema.is_pointwise && hidden_axes <= 1);
  });
  if (is_row_major && operands == Layout::RowMajor && (schema.is_pointwise || hidden_axes <= 1))
    return Layout::RowMajor;
  // At other sizes than the example's, the kernel got stand-ins that have lost their strides.
  if (session.recorder().epoch() != 0 || hidden_axes > 0 || !has_no_gaps(now, strides) ||
      (schema.is_pointwise && operands > Layout::Permuted))
    return Layout::Unknown;
  return is_row_major ? Layout::RowMajor : Layout::Permuted;
}

/// Sizes that equal an operand's at present are taken for that size.
TensorType guessed_type(Session& session, const Objects& operands, nb::handle result) {
  Dims known;
  for (const nb::object& operand : operands)
    known = known + session.tracker().read(operand).shape();
  const auto guess = [&](int64_t size) {
    const auto same =
        std::ranges::find(known, size, [&](Dim n) { return session.facts().point().integer(n); });
    return same == known.end() ? Dim(size) : *same;
  };
  return {dtype_from(result.attr("dtype")), mapped(shape_of(result), guess)};
}

}  // namespace

const PlacePtr& place_with_layout(Session& session, nb::handle tensor) {
  const PlacePtr& place = session.tracker().place_of(tensor);
  if (!place->bytes || !place->strides.empty()) return place;
  const Ints shape = shape_of(tensor);
  place->shape = {shape.begin(), shape.end()};
  place->strides = strides_of(tensor);
  place->layout =
      nb::cast<bool>(tensor.attr("is_contiguous")()) ? Layout::RowMajor : Layout::Permuted;
  return place;
}

PlacePtr fresh_result(Session& session, const Schema& schema, const Objects& operands,
                      nb::handle result, Val value) {
  Layout least = Layout::RowMajor;
  for (const nb::object& operand : operands)
    least = std::max(least, place_with_layout(session, operand)->layout);
  PlacePtr place = session.recorder().memory().fresh(value);
  place->strides = strides_of(result);
  place->layout = layout_of(session, schema, least, value.shape(), place->strides);
  return place;
}

void go_on_without(Session& session, Error refusal, const Objects& operands,
                   const Objects& results) {
  Recorder& recorder = session.recorder();
  for (const nb::handle note : session.hooks().attr("callers")()) refusal.note(from_str(note));
  session.hooks().attr("lacking").attr("append")(refusal.at(*recorder.where()).diagnostic);
  for (const nb::object& result : results) {
    if (session.tracker().was_used(result)) continue;
    const TensorType type = guessed_type(session, operands, result);
    const Val part = recorder.model().add_value({part_type(type.dtype), type.shape});
    const Val made_up = is_complex(type.dtype) ? Complex{part, part}.joined() : part;
    session.tracker().bind(result, recorder.memory().fresh(made_up));
  }
}

}  // namespace onnxport::python
