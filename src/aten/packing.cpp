#include "aten/packing.h"

#include "aten/counting.h"
#include "aten/movement.h"
#include "aten/network.h"
#include "aten/table.h"

namespace onnxport {
namespace {

/// For each of `thresholds`, how many of `counts` exceed it. It turns lengths into batch sizes, and
/// those back.
Val exceeding(Val counts, Val thresholds) {
  return reduce("ReduceSum", cast(counts > unsqueeze(thresholds, 1), DType::Int64), {1}, false);
}

Vals pack(Val x, Val lengths, bool batch_first) {
  if (batch_first) x = transpose(x, 0, 1);
  require(eq(lengths.dim(0), x.dim(1)));
  const Val counted = exceeding(lengths, arange_to(pick(lengths, 0, 0)));
  // No sequence is empty, so the first size is the batch's, and can stay known as that.
  const Packing packing{rejoin({sizes({x.dim(1)}), slice(counted, 0, 1)}, 0, counted), x.dim(1)};
  return {packing.packed(x, std::nullopt), packing.batch_sizes};
}

Vals unpack(Val rows, Val batch_sizes, bool batch_first, Expr filler, Dim total_steps) {
  const Packing packing{batch_sizes, arange_to(pick(batch_sizes, 0, 0)).dim(0)};
  const Dims none(rows.rank() + 1, 0);
  const Dim missing = facts().simplify(max(total_steps - batch_sizes.dim(0), 0));
  const Val steps =
      pad_constant(packing.padded(rows, filler), none, with(none, 0, missing), filler);
  return {batch_first ? transpose(steps, 0, 1) : steps, packing.lengths()};
}

Val pad_sequences(const Vals& sequences, bool batch_first, Expr filler,
                  const std::optional<std::string>& side) {
  Dim longest = 0;
  for (const Val each : sequences) longest = facts().simplify(max(longest, each.dim(0)));
  const auto padded = [&](Val x) {
    const Val margin = full(with(x.shape(), 0, longest - x.dim(0)), filler, x.dtype());
    return concat(side == "left" ? Vals{margin, x} : Vals{x, margin}, 0);
  };
  return stack(mapped(sequences, padded), batch_first ? 0 : 1);
}

}  // namespace

Val Packing::lengths() const { return exceeding(batch_sizes, arange(batch)); }

Val Packing::padded(Val rows, Expr filler) const {
  const Val sizes = unsqueeze(batch_sizes, 1), sequence = arange(batch);
  const Val positions = where(sequence < sizes, running_count(sizes) - sizes + sequence, -1);
  const Val blank = full(with(rows.shape(), 0, 1), filler, rows.dtype());
  return gather(concat({rows, blank}, 0), 0, positions);
}

Val Packing::packed(Val steps, std::optional<Dim> count) const {
  const auto [step, sequence] = runs_of(batch_sizes, count);
  return op("GatherND", {steps, stack({step, sequence}, 1)});
}

void add_packing_lowerings(Table& table) {
  table.add("_pack_padded_sequence", pack);
  table.add("_pad_packed_sequence", unpack);
  table.add("pad_sequence", pad_sequences, Promote::ToResult);
}

}  // namespace onnxport
