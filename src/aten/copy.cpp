// Casts, copies and fills.
#include "aten/movement.h"
#include "aten/table.h"

namespace onnxport {
namespace {

Val same(Val x) { return x; }
Val converted(ResultType dtype, Val x) { return cast(x, dtype); }
Val as_written(Written written) { return written.value; }

Val copy(Val x, const Operand& source) { return fitted(source.as(x.dtype()), x.shape()); }
Val zero(Val x) { return full(x.shape(), 0, x.dtype()); }

}  // namespace

void add_copy_lowerings(Table& table) {
  table.add("clone lift_fresh_copy alias_copy detach_copy conj_physical _conj_physical", same);
  table.add_view(
      "alias detach lift_fresh contiguous positive real conj resolve_conj resolve_neg pin_memory",
      same, as_written);
  // These give the tensor itself when it has the type already.
  table.add_view("to.dtype to.dtype_layout to.device to.other type_as", converted, as_written);
  table.add("_to_copy", converted);
  table.add("copy fill.Scalar fill.Tensor", copy);
  table.add("zero", zero);
}

}  // namespace onnxport
