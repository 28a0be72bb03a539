#include "saved/formula.h"

#include <charconv>
#include <map>

#include "support/diagnostic.h"
#include "support/lists.h"

namespace onnxport::saved {
namespace {

using Unary = Expr (*)(Expr);
using Binary = Expr (*)(Expr, Expr);

constexpr int kDeepest = 200;

bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// Recursive descent, with one function for each of Python's levels of precedence.
class Parser {
 public:
  Parser(std::string_view text, const Vocabulary& vocabulary)
      : text_(text), rest_(text), vocabulary_(vocabulary) {}

  Expr parse() {
    const Expr whole = conditional();
    if (!rest_.empty()) throw unreadable();
    return whole;
  }

 private:
  Error unreadable() const {
    return Error("unsupported-program", "onnxport cannot read `{}` in the saved program",
                 text_.substr(0, 200))
        .help("save the program with fixed sizes, or export the model itself");
  }

  void skip(size_t count) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' ', count), rest_.size()));
  }
  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    if (is_in_word(token.back()) && rest_.size() > token.size() && is_in_word(rest_[token.size()]))
      return false;
    skip(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!take(token)) throw unreadable();
  }
  std::string until(size_t end) {
    if (end == 0 || end > rest_.size()) throw unreadable();
    std::string found(rest_.substr(0, end));
    skip(end);
    return found;
  }
  std::string word() { return until(std::ranges::find_if_not(rest_, is_in_word) - rest_.begin()); }
  std::string quoted() {
    expect("'");
    std::string found = until(rest_.find('\''));
    expect("'");
    return found;
  }

  template <typename Parse>
  Expr nested(Parse parse) {
    if (++depth_ > kDeepest) throw unreadable();
    const Expr inner = (this->*parse)();
    --depth_;
    return inner;
  }

  Expr conditional() {
    const Expr first = disjunction();
    if (!take("if")) return first;
    const Cond cond = truth(disjunction());
    expect("else");
    return select(cond, first, nested(&Parser::conditional));
  }
  Expr disjunction() {
    Expr left = conjunction();
    while (take("or")) left = truth(left) | truth(conjunction());
    return left;
  }
  Expr conjunction() {
    Expr left = negation();
    while (take("and")) left = truth(left) & truth(negation());
    return left;
  }
  Expr negation() { return take("not") ? !truth(nested(&Parser::negation)) : comparison(); }

  Binary take_one_of(std::initializer_list<std::pair<std::string_view, Binary>> operators) {
    for (const auto& [token, apply] : operators)
      if (take(token)) return apply;
    return nullptr;
  }
  Expr comparison() {
    Expr left = sum();
    std::vector<Cond> chain;
    while (const Binary compare = take_one_of(
               {{"==", eq}, {"!=", ne}, {"<=", le}, {">=", ge}, {"<", lt}, {">", gt}})) {
      const Expr right = sum();
      chain.push_back(compare(left, right));
      left = right;
    }
    return chain.empty() ? left : all_of(chain);
  }
  Expr sum() {
    Expr left = term();
    while (const Binary apply = take_one_of({{"+", operator+}, {"-", operator-}}))
      left = apply(left, term());
    return left;
  }
  Expr term() {
    Expr left = factor();
    while (const Binary apply = take_one_of(
               {{"*", operator*}, {"//", floor_div}, {"/", true_div}, {"%", floor_mod}})) {
      const Expr right = factor();
      const bool needs_integers = apply == floor_div || apply == floor_mod;
      if (needs_integers && (left.sort() == Sort::Real || right.sort() == Sort::Real))
        throw unreadable();
      left = apply(left, right);
    }
    return left;
  }
  Expr factor() {
    if (take("-")) return -nested(&Parser::factor);
    const Expr base = atom();
    return take("**") ? power(base, nested(&Parser::factor)) : base;
  }

  Expr atom() {
    if (take("(")) {
      const Expr inner = nested(&Parser::conditional);
      expect(")");
      return inner;
    }
    if (rest_.find_first_of("0123456789") == 0) return number();
    if (take("True")) return Expr::boolean(true);
    if (take("False")) return Expr::boolean(false);
    if (take("L")) return input_size();
    if (take("Symbol(")) {
      const std::string name = quoted();
      while (!take(")")) until(rest_.find(')'));
      return vocabulary_.symbol(name);
    }
    return function_call();
  }

  Expr number() {
    int64_t whole = 0;
    double real = 0;
    const char *begin = rest_.data(), *end = begin + rest_.size();
    const auto as_whole = std::from_chars(begin, end, whole);
    const auto as_real = std::from_chars(begin, end, real);
    skip(as_real.ptr - begin);
    const bool is_whole = as_whole.ptr == as_real.ptr && as_whole.ec == std::errc();
    return is_whole ? Expr(whole) : Expr::real(real);
  }

  Expr input_size() {
    std::vector<std::string> keys;
    while (!take(".size()[")) {
      if (take(".")) {
        keys.push_back(word());
        continue;
      }
      expect("[");
      keys.push_back(rest_.starts_with('\'') ? quoted() : word());
      expect("]");
    }
    const Expr axis = number();
    expect("]");
    if (axis.sort() != Sort::Int) throw unreadable();
    return vocabulary_.size(join(keys, "."), axis.integer());
  }

  Expr function_call() {
    static const std::map<std::string, Unary> unary = {
        {"Integer", trunc},     {"int", trunc},     {"trunc", trunc},
        {"floor", floor},       {"ceil", ceil},     {"round", round},
        {"sym_float", to_real}, {"float", to_real}, {"abs", abs}};
    static const std::map<std::string, Binary> folded = {
        {"Add", operator+}, {"Mul", operator*}, {"Pow", power}, {"FloorDiv", floor_div},
        {"max", max},       {"sym_max", max},   {"min", min},   {"sym_min", min}};
    std::string name = word();
    while (take(".")) name = word();
    expect("(");
    std::vector<Expr> operands = {nested(&Parser::conditional)};
    while (take(",")) operands.push_back(nested(&Parser::conditional));
    expect(")");
    if (folded.contains(name))
      return std::accumulate(operands.begin() + 1, operands.end(), operands[0], folded.at(name));
    if (operands.size() > 1) throw unreadable();
    if (unary.contains(name)) return unary.at(name)(operands[0]);
    name.erase(0, name.rfind('_') + 1);  // as in `torch._sym_sqrt`
    if (find_function(name) == nullptr) throw unreadable();
    return call(name, operands[0]);
  }

  std::string_view text_, rest_;
  const Vocabulary& vocabulary_;
  int depth_ = 0;
};

}  // namespace

Expr parse_formula(std::string_view text, const Vocabulary& vocabulary) {
  return Parser(text, vocabulary).parse();
}

}  // namespace onnxport::saved
