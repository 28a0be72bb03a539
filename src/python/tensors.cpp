#include "python/tensors.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "aten/complex.h"
#include "python/errors.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

std::shared_ptr<const void> owner_of(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            const nb::gil_scoped_acquire gil;
            Py_DECREF(held);
          }};
}

Tensor borrow_array(nb::handle array) {
  const auto view = nb::cast<nb::ndarray<nb::ro>>(array, false);
  return {dtype_from(array.attr("dtype")),
          {view.shape_ptr(), view.shape_ptr() + view.ndim()},
          {view.stride_ptr(), view.stride_ptr() + view.ndim()},
          view.data(),
          owner_of(array)};
}

}  // namespace

DType dtype_from(nb::handle dtype) {
  const std::string text = shown(dtype);
  const std::string name = text.substr(text.find('.') + 1);
  if (const auto known = dtype_named(name); known && (is_plain(*known) || is_complex(*known)))
    return *known;
  throw Error("unsupported-type", "tensors of type {} are not supported", name)
      .help("compute with unquantized tensors of the usual types");
}

bool share_memory(nb::handle a, nb::handle b) {
  static const nb::handle test =
      nb::object(nb::module_::import_("torch._C").attr("_is_alias_of")).release();
  return nb::cast<bool>(test(a, b));
}

Ints shape_of(nb::handle tensor) { return nb::cast<Ints>(tensor.attr("shape")); }

Tensor borrow_tensor(nb::handle tensor) {
  if (!nb::hasattr(tensor, "data_ptr")) return borrow_array(tensor);
  const DType dtype = dtype_from(tensor.attr("dtype"));
  if (nb::cast<bool>(tensor.attr("is_meta")) || shown(tensor.attr("layout")) != "torch.strided")
    throw Error("unsupported-tensor", "the model holds a tensor that is sparse or has no data")
        .help(
            "load the weights of a model on the `meta` device, and use `.to_dense()` on sparse "
            "weights");
  nb::object plain = tensor.attr("cpu")().attr("resolve_neg")();
  if (is_complex(dtype)) plain = plain.attr("resolve_conj")().attr("contiguous")();
  return {dtype, shape_of(plain), nb::cast<Ints>(plain.attr("stride")()),
          PyLong_AsVoidPtr(plain.attr("data_ptr")().ptr()), owner_of(plain)};
}

}  // namespace onnxport::python
