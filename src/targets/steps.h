// The rewrites of `fit` that go beyond one node. Private to this layer.
#pragma once

#include "dims/facts.h"
#include "opset/opset.h"
#include "targets/objections.h"

namespace onnxport::targets {

using Notes = std::vector<std::string>;

/// Gives the run-time checks the form that fails on the target. Where there is none, checks of
/// sizes are removed, and those of values are returned as failures.
std::vector<opset::Failure> fit_guards(Model& model, Guard form, Notes& notes);

/// The nodes that turn float64 into a size or a condition, if float32 gives another in `ranges`.
std::vector<opset::Failure> sizes_that_need_doubles(Model& model, const Ranges& ranges,
                                                    const Facts& facts);
/// The nodes with a float64 constant that would become 0. Their formulas count on that precision.
std::vector<opset::Failure> constants_that_need_doubles(Model& model);
/// Computes in float32 all that was in float64.
void narrow_doubles(Model& model, Notes& notes);

/// Computes in int32 what was in 8 bits, if the target objects to such values between nodes.
void widen_bytes(Model& model, const ProfileLimits& limits);

/// Removes or mends the Ifs that the target objects to, where that is exact. `declared` has the
/// user's ranges. Returns whether anything changed; types may then be less than is known.
bool remove_branches(Model& model, Facts& declared, const ProfileLimits& limits, Notes& notes);

/// The same for Loops whose number of passes is known.
bool unroll_loops(Model& model, const ProfileLimits& limits);

/// Keeps the shapes in each side of an If valid also at sizes where the other side is taken.
void protect_idle_sides(Model& model, Facts& facts);

/// Gives a node to each output that OpenVINO misreads without one: an input that a body hands on,
/// and an empty constant.
void compute_outputs(Model& model, const ProfileLimits& limits);

/// What else would work for the nodes that have no form on `profile`; may be empty.
std::string advice(Model& model, Facts& facts, const Profile& profile, int opset,
                   const std::vector<opset::Failure>& failures);

}  // namespace onnxport::targets
