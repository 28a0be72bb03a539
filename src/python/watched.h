// Seeing the inner results of a PyTorch model.
#pragma once

#include <nanobind/nanobind.h>

#include "verify/watch.h"

namespace onnxport::python {

/// Stands for an object with a `model` and the method `run` of a `Source`.
class WatchedModel : public Watchable {
 public:
  explicit WatchedModel(nanobind::handle source) : watched_(source) {}

  void watch(const Feed& feed, const Watcher& watcher) override;

 private:
  nanobind::handle watched_;
};

}  // namespace onnxport::python
