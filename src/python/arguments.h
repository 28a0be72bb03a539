// The Python objects that an operator is called with.
#pragma once

#include "python/schema.h"
#include "python/session.h"

namespace onnxport::python {

using Objects = std::vector<nanobind::object>;

inline bool is_sequence(nanobind::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

/// Visits the leaves of nested lists and tuples.
template <typename Visit>
void for_each_leaf(nanobind::handle object, const Visit& visit) {
  if (!is_sequence(object)) return visit(object);
  for (const nanobind::handle item : object) for_each_leaf(item, visit);
}

/// Whether a size or an input has a part in `object`, or in the items of a container.
bool is_traced(Session& session, nanobind::handle object);

/// `object` with plain numbers for sizes, and with tensors of the present sizes.
nanobind::object concrete(Session& session, nanobind::handle object);

Arg to_arg(Session& session, nanobind::handle object);

/// Restores in `given` the sizes that PyTorch's parser turned into numbers, from the call under
/// way.
void put_back_sizes(Session& session, const Schema& schema, Objects& given);

}  // namespace onnxport::python
