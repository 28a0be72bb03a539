// Conditions as connectives over linear inequalities. Private to this layer.
#pragma once

#include <array>

#include "dims/linear.h"
#include "dims/point.h"

namespace onnxport {

using ClaimId = size_t;

struct Claim {
  enum class Form : uint8_t {
    Row,  // row >= 0
    All,
    Any,
    Preferred,  // like Any, with the parts in the order in which to try them
  } form = Form::Row;
  Linear row;
  std::vector<ClaimId> parts;
};

/// Each symbol and each term that is not linear is a variable, called an atom. What ties an atom to
/// its operands is said by lemmas, which are true at every point and are written only once values
/// go against them. A quotient by zero may have any value.
class Encoding {
 public:
  Encoding(const std::vector<Cond>& conds, const Ranges& ranges, const Point& near, Effort& effort);

  const Claim& operator[](ClaimId id) const { return claims_[id]; }
  /// One for each condition.
  const std::vector<ClaimId>& givens() const { return givens_; }
  /// They include the ranges of the symbols.
  const std::vector<ClaimId>& lemmas() const { return lemmas_; }
  Values& values() { return values_; }

  ClaimId non_negative(Linear row);
  ClaimId any(std::vector<ClaimId> parts) { return add({Claim::Form::Any, {}, std::move(parts)}); }

  /// How far the values are from meeting a claim: 0 if they do.
  Wide distance(ClaimId id) const;
  /// For a symbol its value at `near`, and for another atom what its operands make it.
  Wide natural_value(Variable variable) const;
  /// Whether the conditions hold once each atom has the value that the symbols give it.
  bool symbols_meet_givens();
  /// `near` with the values of the symbols.
  Point point() const;

  /// Writes the general lemmas of the atoms that have a wrong value for the first time.
  void define_wrong_atoms();
  /// Writes lemmas against the present values of the other atoms; false if it has none.
  bool refine_wrong_atoms();

 private:
  struct Atom {
    Expr expr;  // a condition stands for 0 or 1
    std::vector<Linear> operands;
    ClaimId test = 0;  // of a select
    Wide near = 0;     // of a symbol
    bool is_defined = false;
    int refinements = 0;
  };

  ClaimId add(Claim claim);
  ClaimId all(std::vector<ClaimId> parts) { return add({Claim::Form::All, {}, std::move(parts)}); }
  ClaimId zero(const Linear& e) { return all({non_negative(e), non_negative(-e)}); }
  ClaimId non_zero(const Linear& e) { return any({non_negative(e - 1), non_negative(-e - 1)}); }
  ClaimId claim_of(Cond cond, bool holds = true);
  Linear linear_of(Dim e);
  Variable variable_of(Expr e);
  std::optional<Wide> evaluated(Expr e) const;
  bool is_wrong(Variable variable) const;

  void define(Variable variable);
  void define_choice(const Atom& atom, const Linear& self);
  void define_quotient(const Atom& atom, const Linear& self);
  void define_product(const Atom& atom, const Linear& self);
  void define_rounding(const Atom& atom, const Linear& self);
  void keep_between(const Linear& e, double low, double high);
  void multiply_signs(const Linear& x, const Linear& y, const Linear& product);
  void refine_with_others(Variable variable, size_t count, bool is_first);
  void add_tangents(const Atom& atom, const Linear& self, Wide a, Wide b);
  void tabulate(Variable variable);
  void factor_out(Dim sum);
  void equate_alike(Variable first, Variable second);

  const Ranges& ranges_;
  const Point& near_;
  Effort& effort_;
  std::vector<Claim> claims_;
  std::vector<ClaimId> givens_, lemmas_;
  std::array<std::unordered_map<Cond, ClaimId>, 2> claim_ids_;  // that it fails, that it holds
  std::vector<Atom> atoms_;                                     // operands come first
  std::unordered_map<Expr, Variable> variables_;
  Values values_;
};

}  // namespace onnxport
