// Guessing what a misspelt word was meant to be.
#pragma once

#include <cctype>
#include <optional>

#include "support/lists.h"

namespace onnxport {

inline std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

/// How many characters must be added, removed or changed.
inline size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])});
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row.back();
}

/// The first of the nearest words, whatever the letter case. Nothing if none is near.
inline std::optional<std::string> nearest_word(const std::string& typed,
                                               const std::vector<std::string>& words) {
  constexpr size_t kLongestTyped = 200;
  if (typed.size() > kLongestTyped) return std::nullopt;
  const auto distance = [&](const std::string& word) {
    return edit_distance(lower_case(typed), lower_case(word));
  };
  const auto best = std::ranges::min_element(words, {}, distance);
  if (best == words.end() || distance(*best) > (best->size() + 1) / 3 + 1) return std::nullopt;
  return *best;
}

}  // namespace onnxport
