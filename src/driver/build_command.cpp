#include "driver/build_command.h"

#include "dims/parse.h"

namespace onnxport {
namespace {

using Words = std::vector<std::string>;

/// One word for a POSIX shell.
std::string shell_word(const std::string& text) {
  const auto is_safe = [](unsigned char c) {
    return std::isalnum(c) != 0 || contains(std::string_view("_-.,/:="), c);
  };
  if (!text.empty() && std::ranges::all_of(text, is_safe)) return text;
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? R"('\'')" : std::string(1, c);
  return word + "'";
}

/// A file's labels are text, which may be a formula of the named sizes.
Dim as_formula(Dim size) {
  try {
    return size.kind() == Kind::Symbol ? parse_shape(size.name()).at(0) : size;
  } catch (const Error&) {
    return size;
  }
}

class ShapeProfile {
 public:
  ShapeProfile(const Ranges& ranges, const Point& usual, Report& report)
      : report_(report), usual_(usual) {
    for (const auto& [name, range] : ranges)
      if (!usual_.has(Expr::symbol(name)))
        usual_.set(name, range.high == Range::kUnbounded ? range.low
                                                         : std::midpoint(range.low, range.high));
    least_ = most_ = usual_;
    Words open;
    for (const auto& [name, range] : ranges) {
      move_towards(least_, name, range.low);
      if (range.high == Range::kUnbounded)
        open.push_back(name);
      else
        move_towards(most_, name, range.high);
    }
    if (!open.empty())
      report.notes.push_back(fmt::format(
          "the range of {} has no upper end, so the build command stops at the example's size",
          join(open)));
  }

  /// Nothing if all sizes are fixed.
  std::string flags() {
    std::array<Words, 3> shapes;
    for (const Port& input : report_.inputs) {
      if (std::ranges::all_of(input.type.shape, &Expr::is_constant)) continue;
      // trtexec splits at colons, unless the name is in quotes.
      const std::string name = contains(input.name, ':') ? "'" + input.name + "'" : input.name;
      for (size_t end = 0; end < shapes.size(); ++end)
        shapes[end].push_back(
            name + ":" +
            join(mapped(input.type.shape, [&](Dim size) { return sizes(as_formula(size))[end]; }),
                 "x"));
    }
    if (has_blanks_)
      report_.notes.emplace_back(
          "the build command has names in the place of sizes that were given no range");
    if (shapes[0].empty()) return "";
    return join({shell_word("--minShapes=" + join(shapes[0], ",")),
                 shell_word("--optShapes=" + join(shapes[1], ",")),
                 shell_word("--maxShapes=" + join(shapes[2], ","))},
                " ");
  }

 private:
  /// An engine builds only if the model's requirements hold at both ends.
  void move_towards(Point& point, const std::string& name, int64_t end) const {
    constexpr int kMostSteps = 10000;
    const int64_t start = point.sizes().at(name);
    const auto holds = [&](const Requirement& each) { return point.satisfies(each.whole()); };
    for (int step = 0; step < kMostSteps && end != start; ++step, end += end < start ? 1 : -1) {
      point.set(name, end);
      if (std::ranges::all_of(report_.requirements, holds)) return;
    }
    point.set(name, start);
  }

  /// The least, the usual and the most.
  Words sizes(Dim size) {
    if (!is_known_at(size, usual_)) {
      has_blanks_ = true;
      return Words(3, "<" + size.str() + ">");
    }
    const Ints all = {least_.integer(size), usual_.integer(size), most_.integer(size)};
    return mapped(Ints{std::ranges::min(all), all[1], std::ranges::max(all)},
                  [](int64_t n) { return std::to_string(n); });
  }

  Report& report_;
  Point usual_, least_, most_;
  bool has_blanks_ = false;
};

/// "[1,3,224,224]f32,[1,8]i64"
std::string typed_shapes(const std::vector<Port>& inputs) {
  const auto typed = [](const Port& input) {
    const std::string_view type = name_of(input.type.dtype);
    const std::string code =
        type == "bool" ? "bool"
                       : fmt::format("{}{}", type == "bfloat16" ? "bf" : type.substr(0, 1),
                                     bits_of(input.type.dtype));
    return "[" + join(mapped(input.type.shape, &Expr::str), ",") + "]" + code;
  };
  return shell_word(join(mapped(inputs, typed), ","));
}

}  // namespace

std::string build_command(const std::string& form, const Ranges& ranges, const Point& usual,
                          Report& report) {
  const auto path_word = [](const std::filesystem::path& path) {
    return shell_word((path.string().starts_with('-') ? "./" : "") + path.string());
  };
  const std::map<std::string, std::function<std::string()>> fields = {
      {"{file}", [&] { return path_word(report.path); }},
      {"{stem}", [&] { return path_word(std::filesystem::path(report.path).replace_extension()); }},
      {"{strongly_typed}", [&] { return report.half ? "--stronglyTyped" : ""; }},
      {"{shapes}", [&] { return ShapeProfile(ranges, usual, report).flags(); }},
      {"{typed_shapes}", [&] { return typed_shapes(report.inputs); }}};
  std::string command;
  for (std::string_view rest = form; !rest.empty();) {
    const auto field = std::ranges::find_if(
        fields, [&](const auto& each) { return rest.starts_with(each.first); });
    const std::string text = field != fields.end() ? field->second() : std::string(1, rest[0]);
    if (text.empty() && command.ends_with(' ')) command.pop_back();
    command += text;
    rest.remove_prefix(field != fields.end() ? field->first.size() : 1);
  }
  return command;
}

}  // namespace onnxport
