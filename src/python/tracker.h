// Which recorded place each live PyTorch tensor stands for.
#pragma once

#include <nanobind/nanobind.h>

#include "trace/recorder.h"

namespace onnxport::python {

/// Away from the example, tensors with more elements than this are never computed.
constexpr int64_t kMostComputedElements = 1 << 18;

/// A tensor on the device of `neighbour` whose values mean nothing.
nanobind::object stand_in_for(const TensorType& type, const Point& point,
                              nanobind::handle neighbour);

class Tracker {
 public:
  /// `name_of_older` gives the name, which may be empty, of a tensor that existed before the
  /// model was called, and None for any other.
  Tracker(nanobind::object name_of_older, nanobind::object outside_inference);

  /// Constants of earlier attempts may sit in caches, so they stay usable. Nothing else does.
  void start_attempt(Recorder& recorder);

  bool is_tensor(nanobind::handle object) const {
    return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(tensor_class_.ptr()));
  }
  /// Throws Error for a tensor whose value the graph cannot have here.
  const PlacePtr& place_of(nanobind::handle tensor);
  Val read(nanobind::handle tensor) { return Memory::read(*place_of(tensor)); }
  bool was_used(nanobind::handle tensor) const;
  void bind(nanobind::handle tensor, PlacePtr place);
  /// Its real values are not those of any run.
  void mark_as_stand_in(nanobind::handle tensor) { entry_of(tensor).epoch = SIZE_MAX; }
  /// Counts a use of a weight, and says how many there have been. It is 0 for any other tensor.
  size_t count_use(nanobind::handle tensor);

  /// `tensor`, or zeros if it was made at other sizes than the present ones.
  nanobind::object at_present_sizes(nanobind::handle tensor);

  static std::function<Tensor()> bytes_of(nanobind::handle tensor);

 private:
  struct Entry {
    nanobind::object watch;  // a weak reference, because a dead tensor's address is used again
    PlacePtr place;
    Cond scope;  // the branches in which it was made
    size_t epoch = 0;
    size_t attempt = 0;
    size_t round = 0;  // of the innermost loop, if any
    size_t uses = 0;
  };

  Entry& entry_of(nanobind::handle tensor);

  nanobind::object name_of_older_, outside_inference_;
  nanobind::object tensor_class_;
  Recorder* recorder_ = nullptr;
  size_t attempt_ = 0;
  std::unordered_map<PyObject*, Entry> entries_;
};

}  // namespace onnxport::python
