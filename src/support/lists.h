// Small helpers on lists that the standard library gains only in C++23.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace onnxport {

using Ints = std::vector<int64_t>;

template <typename List, typename Function>
auto mapped(const List& list, Function&& function) {
  std::vector<std::decay_t<std::invoke_result_t<Function, decltype(*list.begin())>>> out;
  out.reserve(list.size());
  for (const auto& item : list) out.push_back(std::invoke(function, item));
  return out;
}

template <typename List, typename Item>
bool contains(const List& list, const Item& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

template <typename T>
std::vector<T> operator+(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// The items from `begin` up to `end`; negative positions count from the back.
template <typename T>
std::vector<T> part(const std::vector<T>& list, int64_t begin, int64_t end = INT64_MAX) {
  const int64_t size = std::ssize(list);
  const auto place = [&](int64_t i) { return std::clamp<int64_t>(i < 0 ? i + size : i, 0, size); };
  return {list.begin() + place(begin), list.begin() + std::max(place(begin), place(end))};
}

inline Ints iota(int64_t begin, int64_t end) {
  Ints out(std::max<int64_t>(end - begin, 0));
  std::iota(out.begin(), out.end(), begin);
  return out;
}

inline std::string join(const std::vector<std::string>& words, std::string_view separator = ", ") {
  std::string out;
  for (size_t i = 0; i < words.size(); ++i) out.append(i > 0 ? separator : "").append(words[i]);
  return out;
}

}  // namespace onnxport
