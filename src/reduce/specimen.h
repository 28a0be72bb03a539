// A model with inputs for it, and the ways to make a smaller one.
#pragma once

#include "verify/part.h"

namespace onnxport::reduce {

struct Specimen {
  std::shared_ptr<Model> model;
  Feed feed;
};

/// What the shape rules tell of each value, by its name.
using Inferred = std::map<std::string, TensorType>;
Inferred infer_types(const Model& model);

/// `nodes` of `whole` as a model. What they take from others is an input with its value in `known`,
/// and what they give to none is an output. With `fixed` every input has one shape, and sizes are
/// constants. Otherwise an axis is open unless `inferred` fixes it.
Specimen cut_out(const Model& whole, const NodeList& nodes, const Known& known, bool fixed,
                 const Inferred& inferred);

/// The sizes above 1 of the inputs' and the weights' axes, largest first.
Ints sizes_in(const Specimen& specimen);
/// With inputs and weights cropped from `size` to `smaller`, along every axis of that size.
Specimen cropped(const Specimen& specimen, int64_t size, int64_t smaller);

/// Gives the outputs the types of `results`, or else those that can be inferred, or else the ranks
/// that they have in the source.
void declare_outputs(Model& model, const std::vector<Tensors>* results, const Inferred& in_source);

}  // namespace onnxport::reduce
