#include "aten/complex_calls.h"

#include <bit>
#include <sstream>

#include "aten/complex.h"

namespace onnxport {
namespace {

/// A letter for each argument. The result is linear in all that are a `z` together, and in each
/// factor `f` by itself. Of an `s` only the shape counts. Any other argument must be real.
struct Linear {
  std::string_view roles;
  /// A bare name stands for all overloads, and one that ends in a dot for the default one.
  const char* names;
};

constexpr Linear kLinear[] = {
    // Views and copies.
    {"z",
     "alias alias_copy detach detach_copy lift_fresh lift_fresh_copy clone contiguous positive "
     "resolve_conj resolve_neg pin_memory to.dtype to.dtype_layout to.device _to_copy view. "
     "view_copy. reshape _unsafe_view _reshape_alias flatten ravel unflatten squeeze squeeze_copy "
     "unsqueeze unsqueeze_copy atleast_1d atleast_2d atleast_3d permute permute_copy transpose "
     "transpose_copy swapaxes swapdims t t_copy mT numpy_T movedim moveaxis expand expand_copy "
     "broadcast_to slice slice_copy select select_copy narrow narrow_copy unbind unbind_copy split "
     "split_copy unsafe_split split_with_sizes split_with_sizes_copy unsafe_split_with_sizes chunk "
     "unsafe_chunk tensor_split vsplit hsplit dsplit unfold unfold_copy diagonal diagonal_copy "
     "linalg_diagonal"},
    {"zs", "view_as reshape_as expand_as type_as to.other"},
    // Moving elements.
    {"z",
     "cat concat concatenate stack vstack row_stack hstack dstack column_stack repeat tile roll "
     "repeat_interleave.self_int repeat_interleave.self_Tensor flip fliplr flipud rot90 tril triu "
     "diag diag_embed diagflat block_diag pixel_shuffle pixel_unshuffle index _unsafe_index gather "
     "index_select take take_along_dim masked_select embedding im2col col2im reflection_pad1d "
     "reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d "
     "_pad_circular fft_fftshift fft_ifftshift"},
    {"zz", "slice_scatter select_scatter diagonal_scatter"},
    {"z-z",
     "index_put _index_put_impl _unsafe_index_put put masked_fill masked_scatter "
     "constant_pad_nd"},
    {"z--z", "scatter.src scatter.value scatter_add index_add index_copy index_fill pad"},
    {"-zz", "where.self where.ScalarOther where.ScalarSelf where.Scalar"},
    // New tensors.
    {"", "zeros ones empty eye"},
    {"s", "zeros_like ones_like empty_like new_zeros new_ones new_empty zero"},
    {"z", "scalar_tensor"},
    {"-z", "full"},
    {"sz", "full_like fill copy"},
    {"s-z", "new_full"},
    {"zz", "linspace"},
    // Sums and products.
    {"z",
     "neg negative sum mean cumsum trace div.Tensor div.Scalar divide.Tensor divide.Scalar "
     "true_divide"},
    {"zz", "add sub subtract rsub lerp"},
    {"z--zz", "diff"},
    {"ff", "matmul linalg_matmul mm bmm mv dot outer ger inner tensordot kron linalg_cross cross"},
    {"ffz",
     "linear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d "
     "convolution"},
    {"zff", "addmm addmv baddbmm addbmm addr addcmul"},
    {"-f", "einsum"},
    // Tests that hold if they do for either part.
    {"z", "isnan isinf any"},
    {"zz", "ne not_equal"},
};

/// Each complex factor doubles the number of real products.
constexpr size_t kMostFactors = 6;

std::vector<std::string> words_in(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

std::optional<std::string_view> roles_in(const std::string& op) {
  static const auto by_name = [] {
    std::map<std::string, std::string_view> all;
    for (const auto& [roles, names] : kLinear)
      for (const std::string& name : words_in(names)) all["aten::" + name] = roles;
    return all;
  }();
  const size_t dot = op.find('.');
  for (const std::string& name : {op, dot == std::string::npos ? op + "." : op.substr(0, dot)})
    if (const auto found = by_name.find(name); found != by_name.end()) return found->second;
  return std::nullopt;
}

bool holds_complex(const Arg& arg) {
  if (const Val* tensor = arg.get<Val>()) return is_complex(tensor->dtype());
  const auto* list = arg.get<std::vector<Arg>>();
  return list != nullptr && std::ranges::any_of(*list, holds_complex);
}

enum class Part : uint8_t { Real, Imaginary, Zero };

Arg part_of(const Arg& arg, Part part) {
  if (const auto* list = arg.get<std::vector<Arg>>())
    return {mapped(*list, [&](const Arg& item) { return part_of(item, part); })};
  if (const DType* dtype = arg.get<DType>()) return {part_type(*dtype)};
  if (arg.get<Expr>() != nullptr && part != Part::Real) return {Expr(0)};
  const Val* tensor = arg.get<Val>();
  if (tensor == nullptr || (part == Part::Real && !holds_complex(arg))) return arg;
  const Complex z = Complex::of(*tensor);
  const Val chosen = part == Part::Real        ? z.re
                     : part == Part::Imaginary ? z.im
                                               : Complex::of(z.re).im;
  return is_complex_number(*tensor) ? Arg{chosen->elements->front()} : Arg{chosen};
}

/// One real call. Bit k of `imaginary` picks the part of the k-th complex factor.
Call term_of(Call call, std::string_view roles, Part addends, unsigned imaginary = 0) {
  const auto choose = [&](Arg& factor) {
    if (!holds_complex(factor)) return;
    factor = part_of(factor, imaginary % 2 == 0 ? Part::Real : Part::Imaginary);
    imaginary /= 2;
  };
  for (size_t i = 0; i < call.args.size(); ++i) {
    Arg& arg = call.args[i];
    const char role = i < roles.size() ? roles[i] : '-';
    if (role != 'f') {
      arg = part_of(arg, role == 'z' ? addends : Part::Real);
    } else if (auto* list = std::get_if<std::vector<Arg>>(&arg.value)) {
      std::ranges::for_each(*list, choose);
    } else {
      choose(arg);
    }
  }
  call.dtype = part_type(call.dtype);
  return call;
}

/// How many complex tensors have `role`.
size_t count_complex(const Call& call, std::string_view roles, char role) {
  size_t count = 0;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if ((i < roles.size() ? roles[i] : '-') != role) continue;
    const auto* list = call.args[i].get<std::vector<Arg>>();
    count += list != nullptr ? std::ranges::count_if(*list, holds_complex)
                             : static_cast<int>(holds_complex(call.args[i]));
  }
  return count;
}

/// Multiplies out. The first real term and the first imaginary one take the addends.
Val sum_of_products(const Call& call, std::string_view roles, size_t factors) {
  Complex sum = {lower(term_of(call, roles, Part::Real, 0)).at(0),
                 lower(term_of(call, roles, Part::Imaginary, 1)).at(0)};
  for (unsigned imaginary = 2; imaginary < 1U << factors; ++imaginary) {
    const Val term = lower(term_of(call, roles, Part::Zero, imaginary)).at(0);
    const int power_of_i = std::popcount(imaginary) % 4;
    Val& total = power_of_i % 2 == 0 ? sum.re : sum.im;
    total = power_of_i < 2 ? total + term : total - term;
  }
  return sum.joined();
}

}  // namespace

void add_complex(Table& table, std::string_view names, const Lowering& lowering,
                 const Lowering& write_back) {
  for (const std::string& name : words_in(names))
    table.add_view(fmt::format("{}aten::{}", kComplexPrefix, name), lowering, write_back);
}

void add_real_or_complex(Table& table, std::string_view names, const Lowering& lowering,
                         const Lowering& write_back) {
  table.add_view(names, lowering, write_back);
  add_complex(table, names, lowering, write_back);
}

bool involves_complex(const Call& call) {
  return is_complex(call.dtype) || std::ranges::any_of(call.args, holds_complex);
}

std::optional<Vals> lower_by_parts(const Call& call) {
  const auto roles = roles_in(call.op);
  if (!roles || count_complex(call, *roles, '-') > 0) return std::nullopt;
  if (contains(*roles, 'f')) {
    const size_t factors = count_complex(call, *roles, 'f');
    if (factors == 0 || factors > kMostFactors) return std::nullopt;
    return Vals{sum_of_products(call, *roles, factors)};
  }
  Vals results = lower(term_of(call, *roles, Part::Real));
  // A cast to another real type drops the imaginary part.
  if (!is_complex(call.dtype) && call.dtype != DType::Bool) return results;
  const Vals imaginary = count_complex(call, *roles, 'z') > 0
                             ? lower(term_of(call, *roles, Part::Imaginary))
                             : mapped(results, [](Val x) { return Complex::of(x).im; });
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = call.dtype == DType::Bool ? results[i] | imaginary[i]
                                           : Complex{results[i], imaginary[i]}.joined();
  return results;
}

Val write_by_parts(const Call& view, size_t index, Val written) {
  if (!is_complex(written.dtype()))  // only a shape was taken from a complex tensor
    return write_through(term_of(view, "", Part::Real), index, written);
  const Complex z = Complex::of(written);
  return Complex{write_through(term_of(view, "z", Part::Real), index, z.re),
                 write_through(term_of(view, "z", Part::Imaginary), index, z.im)}
      .joined();
}

Val lowered(std::string_view name, const std::vector<Arg>& args) {
  const DType dtype = std::get<Val>(args.at(0).value).dtype();
  return lower({.op = fmt::format("aten::{}", name), .args = args, .dtype = dtype}).at(0);
}

}  // namespace onnxport
