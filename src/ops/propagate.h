// The shape rules, applied to nodes that exist already and may be of any kind.
#pragma once

#include "ops/rules.h"

namespace onnxport {

/// Whether `node` is a well-formed standard operator in the form that rules are written for.
bool is_current(const Node& node);

/// A builder for graphs whose inputs no guard checks. What an operator demands of its sizes is not
/// taken as a fact, and a size with no closed form becomes a new symbol.
class Propagator : public Builder {
 public:
  using Builder::Builder;

  /// Gives the node's results all that follows from its inputs and bodies. It never throws: what
  /// the rules cannot tell stays unknown.
  void infer_types(Node& node);
  /// Gives a small result its elements, if those of the inputs decide them.
  void infer_elements(Node& node);
  /// The sizes that `size` is the broadcast of; just itself if it is no such symbol.
  Dims broadcast_from(Dim size) const;

  void require(Cond cond) override;
  Dim open_size() override { return model().unknown_size(); }
  Dim broadcast_size(Dim a, Dim b) override;

 private:
  Dim short_form(Dim size);

  /// By the sizes that they stand for, in canonical order.
  std::map<Dims, Dim, bool (*)(const Dims&, const Dims&)> broadcasts_{
      [](const Dims& a, const Dims& b) {
        return std::ranges::lexicographical_compare(a, b, precedes);
      }};
  std::unordered_map<Dim, Dims> broadcast_from_;
  std::unordered_map<Dim, Dim> short_forms_;
};

}  // namespace onnxport
