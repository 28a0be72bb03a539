#include "support/ordering.h"

#include <algorithm>
#include <cstdint>

namespace onnxport {

Ordering order_by_needs(const std::vector<std::vector<size_t>>& needs) {
  enum class State : uint8_t { Unseen, OnPath, Placed };
  std::vector<State> states(needs.size());
  std::vector<size_t> path, followed(needs.size());
  Ordering result;
  const auto enter = [&](size_t item) {
    if (states[item] != State::Unseen) return;
    states[item] = State::OnPath;
    path.push_back(item);
  };
  for (size_t root = 0; root < needs.size(); ++root) {
    for (enter(root); !path.empty();) {
      const size_t item = path.back();
      if (followed[item] == needs[item].size()) {
        states[item] = State::Placed;
        result.order.push_back(item);
        path.pop_back();
        continue;
      }
      const size_t needed = needs[item][followed[item]++];
      if (states[needed] == State::OnPath)
        return {.cycle = {std::ranges::find(path, needed), path.end()}};
      enter(needed);
    }
  }
  return result;
}

}  // namespace onnxport
