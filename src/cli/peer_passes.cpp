#include "cli/peer_passes.h"

#include "passes/simplify.h"

namespace onnxport {
namespace {

using Names = std::vector<std::string_view>;

const Names kFolding = {"fold-constants", "read-sizes-directly", "constant-reshape-target",
                        "constant-expand-target"};

/// Each group of passes, then the rules. One of our rules often covers several of their passes.
const std::pair<Names, Names> kPasses[] = {
    {{"constant_folding", "eliminate_shape_gather", "eliminate_shape_op",
      "eliminate_slice_after_shape"},
     kFolding},
    {{"eliminate_common_subexpression", "subexpression_elimination"}, {kShareNodes}},
    {{"eliminate_duplicate_initializer", "weight_tying"}, {kShareConstants}},
    {{"eliminate_if_with_const_cond"}, {kDecideBranches}},
    {{"eliminate_identity"}, {"drop-identity"}},
    {{"eliminate_nop_cast"}, {"drop-noop-cast"}},
    {{"eliminate_nop_dropout"}, {"drop-dropout"}},
    {{"eliminate_nop_split"}, {"drop-whole-split"}},
    {{"eliminate_nop_expand", "eliminate_nop_pad"}, {"drop-noop-layout"}},
    {{"eliminate_nop_with_unit"},
     {"drop-neutral-operand", "drop-neutral-flag", "drop-first-power"}},
    {{"eliminate_consecutive_idempotent_ops"}, {"drop-repeat", "merge-reshapes"}},
    {{"rewrite_where"}, {"swap-negated-choice"}},
    {{"eliminate_nop_concat", "fuse_consecutive_concats", "EliminationConcat"},
     {"merge-concats", "drop-lone-operand", "drop-noop-layout"}},
    {{"fuse_consecutive_slices", "EliminationSlice"}, {"merge-slices"}},
    {{"eliminate_nop_transpose", "fuse_consecutive_transposes", "EliminationTranspose"},
     {"merge-transposes"}},
    {{"eliminate_nop_flatten", "eliminate_nop_reshape", "fuse_consecutive_squeezes",
      "fuse_consecutive_squeeze_unsqueeze", "fuse_consecutive_unsqueezes", "EliminationReshape",
      "EliminationUnsqueeze"},
     {"drop-noop-reshape", "merge-reshapes"}},
    {{"fuse_concat_into_reshape", "EliminationReshapeAs", "FusionConcatReshape"},
     {"constant-reshape-target"}},
    {{"fuse_bn_into_conv", "FusionConvBN", "FusionConvTransposeBN"}, {"batch-norm-into-layer"}},
    {{"fuse_add_bias_into_conv", "FusionConvAdd", "FusionConvMul", "FusionConvTransposeAdd",
      "FusionConvTransposeMul", "FusionGemmAdd", "FusionGemmMul"},
     {"arithmetic-into-layer"}},
    {{"fuse_matmul_add_bias_into_gemm", "FusionGemm"}, {"bias-into-product"}},
    {{"fuse_pad_into_conv", "fuse_pad_into_pool", "FusionPadConv"}, {"pad-into-conv"}},
    {{"fuse_transpose_into_gemm"}, {"transpose-into-gemm"}},
    {{"FusionGelu"}, {"recognise-gelu"}},
    {{"eliminate_nop_monotone_argmax", "fuse_consecutive_log_softmax",
      "fuse_consecutive_reduce_unsqueeze", "fuse_qkv", "FusionReduce"},
     {}}};

const Names kAlwaysDone = {"dead_node_elimination", "eliminate_deadend",
                           "eliminate_unused_initializer", "extract_constant_to_initializer"};

Names rewriting_rules() {
  Names rules = rule_names();
  std::erase_if(rules, [](std::string_view rule) { return contains(kFolding, rule); });
  return rules;
}

}  // namespace

Names optimizing_rules() {
  return rewriting_rules() + Names{kShareNodes, kShareConstants, kDecideBranches};
}

Names rules_of_pass(std::string_view pass) {
  if (pass == "graph_fusion") return rewriting_rules();
  for (const auto& [passes, rules] : kPasses) {
    if (!contains(passes, pass)) continue;
    for (const std::string_view rule : rules)
      if (!contains(rule_names() + optimizing_rules(), rule))
        throw Error("internal", "there is no rule `{}` to skip", rule).help("please report this");
    return rules;
  }
  throw Error(
      "unsupported-option", "cannot skip `{}`: {}", pass,
      contains(kAlwaysDone, pass) ? "onnxport always does its work" : "onnxport knows no such pass")
      .usage();
}

}  // namespace onnxport
