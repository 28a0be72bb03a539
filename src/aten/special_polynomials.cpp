// Orthogonal polynomials, by their recurrences. Each element may have a degree of its own.
#include "aten/movement.h"
#include "aten/special.h"
#include "aten/table.h"
#include "ops/loop.h"

namespace onnxport {
namespace {

struct Recurrence {
  /// The polynomial of degree 1 is slope * x + offset.
  int slope, offset;
  /// The one of degree k + 1, from those of k and k - 1.
  Val (*next)(Val x, Val k, Val current, Val previous);
  /// Whether it is on [0, 1] rather than on [-1, 1].
  bool shifted = false;
  /// Whether PyTorch gives NaN for degrees at which the values mostly overflow.
  bool limited = false;

  Val operator()(Val x, Val degree) const {
    const Val limit = scalar(x.dtype() == DType::Float64 ? 512 : 128, DType::Int64);
    const Vals both = broadcast_all({shifted ? x + x - 1 : x, cast(degree, DType::Int64)});
    const Val t = both[0], n = both[1];
    const Vals start = {t * slope + offset, full(t.shape(), 1, t.dtype())};
    const Dim count = special::most_of((limited ? minimum(n, limit) : n) - 1);
    const Val y = repeat(count, start, [&](Val pass, const Vals& last) {
      const Val k = pass + 1;
      return Vals{where(k < n, next(t, cast(k, t.dtype()), last[0], last[1]), last[0]), last[0]};
    })[0];
    return where(n <= 0, cast(equal(n, 0), t.dtype()), limited ? where(n > limit, kNaN, y) : y);
  }
};

Val chebyshev(Val x, Val /*k*/, Val p, Val q) { return (x + x) * p - q; }
Val hermite(Val x, Val k, Val p, Val q) { return (x + x) * p - (k + k) * q; }
Val unit_hermite(Val x, Val k, Val p, Val q) { return x * p - k * q; }
Val laguerre(Val x, Val k, Val p, Val q) { return ((k + k + (1 - x)) * p - k * q) / (k + 1); }
Val legendre(Val x, Val k, Val p, Val q) { return ((k + k + 1) * x * p - k * q) / (k + 1); }

}  // namespace

void add_special_polynomials_lowerings(Table& table) {
  const auto add = [&](const std::string& name, const Recurrence& recurrence) {
    table.add(fmt::format("special_{0} special_{0}.x_scalar special_{0}.n_scalar", name),
              recurrence, Promote::Arithmetic);
  };
  for (const bool shifted : {false, true}) {
    const std::string stem = shifted ? "shifted_chebyshev_polynomial_" : "chebyshev_polynomial_";
    add(stem + "t", {1, 0, chebyshev, shifted});
    add(stem + "u", {2, 0, chebyshev, shifted});
    add(stem + "v", {2, -1, chebyshev, shifted});
    add(stem + "w", {2, 1, chebyshev, shifted});
  }
  add("hermite_polynomial_h", {.slope = 2, .offset = 0, .next = hermite, .limited = true});
  add("hermite_polynomial_he", {.slope = 1, .offset = 0, .next = unit_hermite, .limited = true});
  add("laguerre_polynomial_l", {-1, 1, laguerre});
  add("legendre_polynomial_p", {1, 0, legendre});
}

}  // namespace onnxport
