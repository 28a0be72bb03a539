#include "trace/aliasing.h"

#include "aten/complex.h"
#include "aten/movement.h"
#include "ops/ops.h"
#include "trace/strides.h"

namespace onnxport {

bool copies_by_layout(std::string_view op) {
  static const std::vector<std::string_view> stems = {
      "aten::contiguous", "aten::flatten", "aten::ravel", "aten::reshape", "aten::reshape_as"};
  return contains(stems, op.substr(0, op.find('.')));
}

bool has_fixed_layout(Place& place) {
  return place.bytes ||
         (std::ranges::all_of(Memory::read(place).shape(), &Dim::is_constant) &&
          (!place.parent || has_fixed_layout(*place.parent)) &&
          (!place.source || gives_contiguous(place.view) || has_fixed_layout(*place.source)));
}

bool stays_contiguous(Place& place) {
  if (place.bytes) return true;
  const Val value = Memory::read(place);
  // Any order of the axes is contiguous where enough of them have one element.
  const auto hides_order = [](Dim n) {
    return !n.is_constant() && facts().point().integer(n) <= 1;
  };
  if (std::ranges::any_of(value.shape(), hides_order)) return false;
  if (place.source) return gives_contiguous(place.view) || prove(is_contiguous(place));
  if (!place.parent) return true;
  const bool leaves_no_gaps = place.view.op.starts_with("aten::select") ||
                              value.numel() == Memory::read(*place.parent).numel();
  return leaves_no_gaps && stays_contiguous(*place.parent);
}

Error overlapping_write() {
  return Error("uncertain-alias", "this writes to a view whose elements may overlap")
      .help("write to a `clone()`");
}

bool may_repeat(const Call& view) {
  static const std::vector<std::string_view> stems = {
      "aten::as_strided", "aten::broadcast_tensors", "aten::broadcast_to",
      "aten::expand",     "aten::expand_as",         "aten::meshgrid"};
  if (view.op == "aten::unfold")
    return !prove(le(*view.args[2].get<Expr>(), *view.args[3].get<Expr>()));
  return contains(stems, view.op.substr(0, view.op.find('.')));
}

Val write_through_repeats(const Call& view, size_t index, Val written) {
  // PyTorch applies an update once for each window that holds the element.
  if (view.op == "aten::unfold" || is_complex(written.dtype())) throw overlapping_write();
  const Val base = *view.args[0].get<Val>(), before = lower(view).at(index);
  Val same = equal(written, before);
  if (is_float(base.dtype())) same = same | (op("IsNaN", {written}) & op("IsNaN", {before}));
  Call positions = view;
  positions.args[0].value = positions_in(base);
  positions.dtype = DType::Int64;
  const Val with_spare = concat({reshape(base, {base.numel()}), full({1}, 0, base.dtype())}, 0);
  const Val stored =
      put_flat(with_spare, where(same, base.numel(), lower(positions).at(index)), written);
  return reshape(slice(stored, 0, 0, base.numel()), base.shape());
}

Val stored_in(Val target, Val result) {
  result = cast(result, target.dtype());
  if (result.shape() == target.shape()) return result;
  for (int64_t axis = 0; axis < target.rank(); ++axis)
    require(eq(result.dim(axis), target.dim(axis)));
  return reshape(result, target.shape());
}

}  // namespace onnxport
