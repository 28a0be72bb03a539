// What a runtime runs correctly, as data. docs/profiles.md has the format.
#pragma once

#include <set>

#include "ir/graph.h"

namespace onnxport::targets {

/// A truth value is 0 or 1.
using Scalar = std::variant<double, std::string>;
using Scalars = std::vector<Scalar>;
using Property = std::function<Scalars(const Node&)>;
using Test = std::function<bool(const Node&)>;
using Operators = std::set<std::string, std::less<>>;

/// The nodes that a fact is about, and where it comes from.
struct Row {
  std::string id;
  std::optional<Operators> operators;  // empty for all
  Operators except;
  int first_opset = 0, last_opset = INT32_MAX;
  bool is_silent = false;
  std::string source;

  bool covers(std::string_view op, int opset) const {
    return first_opset <= opset && opset <= last_opset && (!operators || operators->contains(op)) &&
           !except.contains(op);
  }
};

struct MissingTypes : Row {
  std::string constraint;  // empty for all
  std::vector<DType> types;
};

struct Limit : Row {
  Test applies;
  std::string reason;
};

/// How a file fails on inputs that break a requirement.
enum class Guard : uint8_t { Expand, Reshape, None, Nan };

struct Profile {
  std::string name, title;
  std::string runtime;  // empty if nothing can run files
  std::string build;
  bool is_shipped = false;
  int first_opset = 0, last_opset = 0;
  std::optional<int> opset;
  std::optional<int64_t> ir_version;
  bool fixed_sizes = false;
  /// Whether it demands valid shapes also in the side of an If that is not taken.
  bool checks_both_sides = false;
  /// Whether it computes, before any run, the nodes that depend on no input's values.
  bool folds_constants = false;
  /// Whether it guesses each tensor's batch axis; see batch_axis.h.
  bool guesses_batch = false;
  /// Whether a type with no kernel may stay, since another device may have one.
  bool is_lenient = false;
  Guard guard = Guard::Expand;
  std::optional<Operators> only;  // empty for all of ONNX's
  Operators removed;
  std::string operators_source;
  std::vector<MissingTypes> types;
  std::vector<Limit> limits;
  std::map<std::string, std::string> sources;

  bool has(std::string_view op) const {
    return (!only || only->contains(op)) && !removed.contains(op);
  }
  /// Whether it asks more of a file than an opset and element types.
  bool is_particular() const {
    return only || !removed.empty() || !limits.empty() || !is_lenient || fixed_sizes ||
           checks_both_sides || guard != Guard::Expand;
  }
};

}  // namespace onnxport::targets
