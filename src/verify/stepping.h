// Watching a file: it runs a few nodes at a time, so that memory holds only what is still needed.
#pragma once

#include "verify/part.h"
#include "verify/watch.h"

namespace onnxport {

class SteppedFile : public Watchable {
 public:
  /// A node at which a run ended, and the sightings that it read.
  struct Stop {
    const Node* node;
    std::vector<size_t> reads;
  };

  SteppedFile(const Model& model, Runner runner) : model_(model), runner_(runner) {}

  /// Of a body, it shows the branch that is taken and the first passes of a loop.
  void watch(const Feed& feed, const Watcher& watcher) override;
  /// After `watch` has thrown: the node that could not run, if that was the cause.
  const std::optional<Stop>& stop() const { return stop_; }
  /// After `watch`: the sightings that an output consists of, or was made from.
  std::vector<size_t> sightings_of(const Value& value) const;

 private:
  void walk(const Graph& graph);
  void run(const NodeList& nodes);
  void enter_branch(const Node& node);
  void enter_loop(const Node& node);
  void enter(const Node& node, const Graph& body);
  void show(const Value& value, const Tensor& tensor, std::vector<size_t> reads);
  std::vector<size_t> reads_of(const Node& node);
  std::optional<Tensor> tensor_of(const Value* value) const;
  bool is_full(const NodeList& nodes) const;

  const Model& model_;
  Runner runner_;
  const Watcher* watcher_ = nullptr;  // null once it has seen enough
  Known known_;
  std::unordered_map<const Value*, std::vector<size_t>> sightings_;
  /// For a node with bodies, the sightings of what those gave.
  std::unordered_map<const Node*, std::vector<size_t>> inner_;
  size_t shown_ = 0, largest_ = 0;
  std::optional<Stop> stop_;
};

}  // namespace onnxport
