#include "dims/parse.h"

#include <cctype>
#include <charconv>
#include <regex>

#include "support/diagnostic.h"

namespace onnxport {
namespace {

constexpr size_t kLongestText = 1000;
constexpr size_t kMostTerms = 256;  // products of sums are multiplied out

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }
bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

class ShapeParser {
 public:
  ShapeParser(std::string_view original, std::string text)
      : original_(original), text_(std::move(text)) {}

  Dims shape() {
    Dims dims;
    while (peek() != '\0') {
      dims.push_back(sum());
      if (dims.back().is_constant() && dims.back().integer() < 0)
        fail("a size cannot be negative; give a name, such as `B`, to an axis that varies");
      if (!take(",") && peek() != '\0')
        fail(fmt::format("expected `,` before `{}`", text_.substr(at_)));
    }
    if (at_ < text_.size()) fail("it holds a NUL character");
    return dims;
  }

 private:
  Dim sum() {
    Dim total = take("-") ? -term() : term();
    while (peek() == '+' || peek() == '-')
      total = text_[at_++] == '+' ? total + term() : total - term();
    return total;
  }

  Dim term() {
    Dim total = factor();
    for (;;) {
      if (take("*")) {
        total = total * factor();
        if (total.args().size() > kMostTerms) fail("an axis is too intricate");
      } else if (take("//")) {
        total = floor_div(total, divisor());
      } else if (take("%")) {
        total = floor_mod(total, divisor());
      } else if (peek() == '/') {
        fail("write `//` to divide");
      } else {
        return total;
      }
    }
  }

  Dim divisor() {
    const Dim value = factor();
    if (value == 0) fail("it divides by zero");
    return value;
  }

  Dim factor() {
    if (take("(")) {
      const Dim inner = sum();
      if (!take(")")) fail("a `(` is not closed");
      return inner;
    }
    if (!is_word(peek()))
      fail(peek() == '\0' ? "it ends too early"
                          : fmt::format("expected a name or a number at `{}`", text_.substr(at_)));
    const size_t begin = at_;
    while (at_ < text_.size() && is_word(text_[at_])) ++at_;
    const std::string word = text_.substr(begin, at_ - begin);
    if (word == "None") fail("give a name, such as `B`, to an axis that varies");
    if (!is_digit(word[0])) return Expr::symbol(word);
    int64_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error != std::errc()) fail(fmt::format("{} is too large", word));
    if (*end != '\0')
      fail(fmt::format("`{}` is neither a number nor a name; a product needs `*`", word));
    return number;
  }

  char peek() {
    while (at_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[at_])) != 0) ++at_;
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool take(std::string_view token) {
    peek();
    if (text_.compare(at_, token.size(), token) != 0) return false;
    at_ += token.size();
    return true;
  }

  [[noreturn]] void fail(std::string_view why) const {
    throw Error("bad-shape", "cannot read the shape `{}`: {}", original_, why)
        .help("write a shape like `B,3,32*H,32*W`")
        .usage();
  }

  std::string_view original_;
  std::string text_;
  size_t at_ = 0;
};

/// Without surrounding spaces, and without brackets that enclose all of it.
std::string unwrapped(std::string_view text) {
  if (text.size() > kLongestText)
    throw Error("bad-shape", "a shape or range has more than {} characters", kLongestText).usage();
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return "";
  text = text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
  int depth = 0;
  for (size_t i = 0; i + 1 < text.size(); ++i) {
    depth += static_cast<int>(text[i] == '(' || text[i] == '[') -
             static_cast<int>(text[i] == ')' || text[i] == ']');
    if (depth == 0) return std::string(text);
  }
  const bool enclosed =
      (text.front() == '(' && text.back() == ')') || (text.front() == '[' && text.back() == ']');
  return enclosed ? unwrapped(text.substr(1, text.size() - 2)) : std::string(text);
}

/// "Bx3xHxW" or "B 3 H W" as "B,3,H,W". A lone name, such as "max_len" or "box", keeps its x.
std::string with_commas(const std::string& text) {
  static const std::string axis = R"((\d+|(\d+ *\* *)?[A-WYZa-wyz][A-WYZa-wyz_]*))",
                           times = " *(x|X|×) *";
  static const std::regex crossed(axis + "(" + times + axis + ")+"), cross(times);
  static const std::regex lone_name(R"([a-z_]+\d*|[A-Z_]+|[A-Za-z_]*[a-z_]{2}[A-Za-z_]*)"),
      gap(R"(([\w)])\s+(?=[\w(]))");
  if (std::regex_match(text, crossed) && !std::regex_match(text, lone_name))
    return std::regex_replace(text, cross, ",");
  return std::regex_replace(text, gap, "$1,");
}

}  // namespace

Dims parse_shape(std::string_view text) {
  static const std::regex pasted(R"(^torch\.Size|['"])");
  const std::string clean = unwrapped(std::regex_replace(unwrapped(text), pasted, ""));
  return ShapeParser(text, clean.find(',') == std::string::npos ? with_commas(clean) : clean)
      .shape();
}

Range parse_range(std::string_view text) {
  static const std::regex form(R"((?=.*\d)(\d{1,18})?\s*((:|\.\.|\b\s*[-,])\s*(\d{1,18})?)?)");
  const std::string clean = unwrapped(text);
  std::smatch match;
  if (!std::regex_match(clean, match, form))
    throw Error("bad-range", "cannot read the range `{}`", text)
        .help("write `2:32` for 2 to 32, or `2:` for 2 or more")
        .usage();
  const int64_t low = match[1].matched ? std::stoll(match[1]) : Range().low;
  if (!match[2].matched) return {low, low};
  return {low, match[4].matched ? std::stoll(match[4]) : Range::kUnbounded};
}

}  // namespace onnxport
