// PyTorch's mutable tensors and views, on top of immutable values.
#pragma once

#include "aten/call.h"

namespace onnxport {

/// The memory behind a tensor and its views.
struct Storage {
  /// What it holds now. Empty while PyTorch's own bytes say that, as for a constant.
  Val contents;
  size_t born = 0;  // Memory::clock at its creation
  bool preexisting = false;
  /// PyTorch's tensor holds elements more than once, in a way that no view here follows.
  bool has_repeats = false;
  /// Storages that are this same memory at some sizes and not at others.
  std::shared_ptr<std::vector<std::weak_ptr<Storage>>> twins;
  /// Why the contents are unknown. It matters only if they are read.
  std::shared_ptr<const Error> unknown;
};

/// What is known of a tensor's strides at all sizes, from most to least.
enum class Layout : uint8_t {
  RowMajor,  // they fall from axis to axis
  Permuted,  // they fall in some other order
  Varying,   // their order depends on the sizes
  Unknown
};

/// A tensor: a whole storage, or a view of another place.
struct Place {
  std::shared_ptr<Storage> storage;
  std::shared_ptr<Place> parent;
  /// For a whole storage that `reshape` or its kin gave: their operand. At sizes where they give a
  /// view, the source has the say; at others, the storage.
  std::shared_ptr<Place> source;
  Call view;  // its first argument stands for the parent or the source
  size_t index = 0;
  /// PyTorch's bytes, for a place that no size or input had a part in.
  std::function<Tensor()> bytes;
  std::string name;  // of a parameter or buffer

  Layout layout = Layout::Unknown;
  Dims shape;    // unset for a whole storage with no source, whose contents tell it
  Ints strides;  // PyTorch's, for a constant or a whole storage whose layout is known

  Val value;
  /// `value` is right while the parent or source, the storage and the branches taken are these.
  Val parent_value, own_value;
  std::vector<Cond> assumed;

  bool is_constant() const { return bytes && !storage->contents; }
  Place& root() { return parent ? parent->root() : *this; }
};
using PlacePtr = std::shared_ptr<Place>;

/// The contents of storages, as saved or written during one branch.
using Contents = std::vector<std::pair<std::shared_ptr<Storage>, Val>>;

/// Storages that became unreadable, and why.
using Losses = std::vector<std::pair<std::shared_ptr<Storage>, std::shared_ptr<const Error>>>;

class Memory {
 public:
  PlacePtr fresh(Val contents);
  PlacePtr constant(std::function<Tensor()> bytes, bool preexisting);
  /// `value` is the view's lowered result, or empty for a constant view, which gives `bytes`.
  static PlacePtr view(const PlacePtr& parent, Call call, size_t index, Val value,
                       std::function<Tensor()> bytes);
  /// The result `value` of an operator that gives a view or a copy of `source`, by its strides.
  PlacePtr view_or_copy(const PlacePtr& source, Call call, Val value);
  static void make_twins(const Place& a, const Place& b);

  static void check_readable(const Place& place);
  static Val read(Place& place);
  void write(Place& place, Val value);

  /// Whether a write must go into the graph although all its operands are constants: PyTorch's
  /// bytes could not be put back before the other side of a branch runs.
  bool must_trace_write(const Place& place) const;
  /// Call before PyTorch writes to `place`. If `traced`, `write` must follow.
  void prepare_write(Place& place, bool traced);
  /// The storages that a write to a twin made unreadable, in that order.
  const std::vector<std::shared_ptr<Storage>>& lost() const { return lost_; }
  void lose(const Losses& losses);
  /// Makes all but the first `kept` of them readable again.
  Losses recover(size_t kept);
  static bool touches_preexisting(Place& place);

  /// From here on, remembers what older storages held before their first write.
  void open_journal();
  /// Undoes the writes since `open_journal` or the last call, and returns what they had stored.
  Contents roll_back();
  void close_journal() { journals_.pop_back(); }
  void store(const std::shared_ptr<Storage>& storage, Val contents);

 private:
  struct Journal {
    size_t opened;
    Contents before;
  };

  size_t clock_ = 0;
  std::vector<Journal> journals_;
  std::vector<std::shared_ptr<Storage>> lost_;
};

}  // namespace onnxport
