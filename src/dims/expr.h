// Integer, real and boolean expressions over named sizes, with Python's meaning.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxport {

enum class Sort : uint8_t { Int, Real, Bool };

enum class Kind : uint8_t {
  Constant,
  Symbol,    // a size, which is an integer that is 0 or more, or a variable
  Sum,       // integer() + the sum of coefficients()[i] * args()[i]
  Product,   // of two or more atoms, which are integers other than constants, sums and products
  FloorDiv,  // rounds down, as Python does
  Max,
  Min,
  Select,  // args: condition, value if true, value if false
  Floor,   // from real to integer
  ToReal,
  RealAdd,
  RealMul,
  RealDiv,
  RealPow,
  RealCall,  // of the function called name()
  NonNegative,
  Zero,
  RealLess,
  RealEqual,
  Not,
  And,
  Or,
};

struct ExprNode;

/// An immutable expression in canonical form. Expressions are interned, so copying is free and
/// `==` says whether two are written alike. To ask whether they have equal values, use `eq`.
class Expr {
 public:
  Expr() : Expr(0) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Expr(T value) : node_(intern_integer(static_cast<int64_t>(value))) {}  // NOLINT: implicit
  static Expr real(double value);
  static Expr boolean(bool value);
  static Expr symbol(std::string_view name);
  /// A symbol for an integer or a real of either sign.
  static Expr variable(std::string_view name, Sort sort);

  Kind kind() const;
  Sort sort() const;
  const std::vector<Expr>& args() const;
  Expr arg(size_t i) const { return args()[i]; }
  const std::vector<int64_t>& coefficients() const;
  const std::string& name() const;
  /// The symbols that occur in it, ordered by name.
  const std::vector<Expr>& symbols() const;

  bool is_constant() const { return kind() == Kind::Constant; }
  bool is_variable() const { return kind() == Kind::Symbol && integer() != 0; }
  bool is_true() const { return is_constant() && integer() != 0; }
  bool is_false() const { return is_constant() && integer() == 0; }
  int64_t integer() const;
  /// The value of a constant of any sort.
  double number() const;

  /// Python source that computes it.
  std::string str() const;
  size_t hash() const;
  friend bool operator==(Expr a, Expr b) { return a.node_ == b.node_; }

 private:
  friend Expr intern(ExprNode node);
  explicit Expr(const ExprNode* node) : node_(node) {}
  static const ExprNode* intern_integer(int64_t value);

  const ExprNode* node_;
};

using Dim = Expr;   // of Sort::Int
using Cond = Expr;  // of Sort::Bool
using Dims = std::vector<Dim>;

/// A total order that depends on structure alone, so that output does not depend on history.
bool precedes(Expr a, Expr b);

// Mixed sorts are promoted as Python does: bool to int to real.
Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator*(Expr a, Expr b);
Expr operator-(Expr a);
Expr true_div(Expr a, Expr b);
Expr power(Expr base, Expr exponent);
Expr max(Expr a, Expr b);
Expr min(Expr a, Expr b);
Expr abs(Expr a);
Expr select(Cond cond, Expr if_true, Expr if_false);

Dim floor_div(Dim a, Dim b);
Dim ceil_div(Dim a, Dim b);
Dim floor_mod(Dim a, Dim b);
Dim product(const Dims& dims);

Expr to_real(Expr a);
Dim floor(Expr a);
Dim ceil(Expr a);
Dim trunc(Expr a);
/// Ties go to the even neighbour.
Dim round(Expr a);

struct RealFunction {
  std::string_view name;
  double (*apply)(double);
  bool increasing;
};
const RealFunction* find_function(std::string_view name);
Expr call(std::string_view function, Expr a);

Cond eq(Expr a, Expr b);
Cond lt(Expr a, Expr b);
Cond le(Expr a, Expr b);
Cond operator!(Cond a);
inline Cond ne(Expr a, Expr b) { return !eq(a, b); }
inline Cond gt(Expr a, Expr b) { return lt(b, a); }
inline Cond ge(Expr a, Expr b) { return le(b, a); }
Cond all_of(const std::vector<Cond>& conds);
Cond any_of(const std::vector<Cond>& conds);
inline Cond operator&(Cond a, Cond b) { return all_of({a, b}); }
inline Cond operator|(Cond a, Cond b) { return any_of({a, b}); }
/// Python's `bool(a)`.
Cond truth(Expr a);

/// `e` with other arguments, in canonical form again.
Expr rebuild(Expr e, const std::vector<Expr>& args);
/// `e` with each symbol `s` replaced by `replacement(s)`.
Expr substitute(Expr e, const std::function<Expr(Expr)>& replacement);

/// "[B, 3, 32*H]"
std::string to_string(const Dims& dims);

}  // namespace onnxport

template <>
struct std::hash<onnxport::Expr> {
  size_t operator()(onnxport::Expr e) const { return e.hash(); }
};
