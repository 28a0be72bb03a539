// Seeded damage to bytes.
#pragma once

#include <random>
#include <string>
#include <vector>

namespace onnxport {

class Mutator {
 public:
  explicit Mutator(uint64_t seed) : random_(seed) {}

  size_t below(size_t count) { return count == 0 ? 0 : random_() % count; }
  template <typename List>
  const auto& pick(const List& list) {
    return std::data(list)[below(std::size(list))];
  }

  /// Changes, removes or repeats some bytes, or puts in a word that a parser cares about.
  std::string bytes(std::string text);
  /// Changes one field of a protobuf message at any depth, and keeps the lengths around it right,
  /// so that the damage gets past the outer parser.
  std::string message(const std::string& text);

 private:
  std::mt19937_64 random_;
  std::string spare_;  // a field seen earlier, to graft elsewhere
};

}  // namespace onnxport
