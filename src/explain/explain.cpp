#include "explain/explain.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "support/diagnostic.h"
#include "support/spelling.h"

namespace onnxport {
namespace {

/// "# Topic" and "## code" are headings. Below a code come its cause, an indented example, and what
/// to do, with each paragraph on one line.
constexpr std::pair<const char*, const char*> kFiles[] = {
#include "codes.inc"
};

constexpr std::string_view kIndent = "    ";
constexpr size_t kWidth = 80;

void append(std::string& text, std::string_view line) {
  text.append(text.empty() ? "" : "\n").append(line);
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::vector<Explanation> read_files() {
  std::string texts;
  for (const auto& [name, text] : kFiles) texts += text;
  std::vector<Explanation> all;
  std::string topic;
  for (const std::string& line : lines_of(texts)) {
    if (line.starts_with("# ")) {
      topic = line.substr(2);
    } else if (line.starts_with("## ")) {
      all.push_back({.code = line.substr(3), .topic = topic});
    } else if (line.starts_with(kIndent)) {
      append(all.back().example, line.substr(kIndent.size()));
    } else if (!line.empty()) {
      Explanation& last = all.back();
      if (last.summary.empty())
        last.summary = line.substr(0, std::min(line.find(". "), line.size() - 1) + 1);
      append(last.example.empty() ? last.cause : last.advice, line);
    }
  }
  return all;
}

/// `paragraph` in lines that fit a terminal, for a start at the column `margin`.
std::string wrapped(const std::string& paragraph, size_t margin) {
  std::vector<std::string> lines;
  std::istringstream words(paragraph);
  for (std::string word; words >> word;) {
    if (lines.empty() || margin + lines.back().size() + word.size() >= kWidth) {
      lines.push_back(word);
    } else {
      lines.back() += " " + word;
    }
  }
  return join(lines, "\n" + std::string(margin, ' '));
}

std::string paragraphs(const std::string& text) {
  return join(mapped(lines_of(text), [](const std::string& line) { return wrapped(line, 0); }),
              "\n\n");
}

}  // namespace

const std::vector<Explanation>& explanations() {
  static const std::vector<Explanation> all = read_files();
  return all;
}

const Explanation& explain(const std::string& code) {
  const auto found = std::ranges::find(explanations(), lower_case(code), &Explanation::code);
  if (found != explanations().end()) return *found;
  const auto near = nearest_word(code, mapped(explanations(), &Explanation::code));
  throw Error("unknown-code", "there is no code `{}`", code)
      .help(near ? fmt::format("did you mean `{}`?", *near) : "`onnxport explain` lists the codes")
      .usage();
}

std::string to_text(const Explanation& explanation) {
  return fmt::format("{0}\n\n{1}\n\nFor example:\n\n{2}{3}\n\n{4}", explanation.code,
                     paragraphs(explanation.cause), kIndent,
                     join(lines_of(explanation.example), fmt::format("\n{}", kIndent)),
                     paragraphs("What to do: " + explanation.advice));
}

std::string to_text(const std::vector<Explanation>& explanations) {
  constexpr size_t kMargin = 25;
  std::string text, topic;
  for (const Explanation& each : explanations) {
    if (each.topic != topic) append(text, (topic.empty() ? "" : "\n") + each.topic);
    topic = each.topic;
    append(text,
           fmt::format("  {:<{}} {}", each.code, kMargin - 3, wrapped(each.summary, kMargin)));
  }
  return text;
}

std::string to_json(const std::vector<Explanation>& explanations) {
  using Json = nlohmann::ordered_json;
  const auto entry = [](const Explanation& each) {
    return Json{{"code", each.code},   {"topic", each.topic},     {"summary", each.summary},
                {"cause", each.cause}, {"example", each.example}, {"advice", each.advice}};
  };
  return Json{{"ok", true}, {"codes", mapped(explanations, entry)}}.dump(2);
}

}  // namespace onnxport
