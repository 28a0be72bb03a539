// The ways in which a call with complex arguments or results is lowered.
#pragma once

#include "aten/table.h"

namespace onnxport {

/// In the table, the names of lowerings for complex calls start with this.
constexpr std::string_view kComplexPrefix = "complex::";

/// Adds a lowering for the complex calls of these operators.
void add_complex(Table& table, std::string_view names, const Lowering& lowering,
                 const Lowering& write_back = {});
/// Adds one for their real calls too.
void add_real_or_complex(Table& table, std::string_view names, const Lowering& lowering,
                         const Lowering& write_back = {});

bool involves_complex(const Call& call);

/// For an operator that is linear in its complex arguments: its real lowering, run on their parts.
std::optional<Vals> lower_by_parts(const Call& call);
Val write_by_parts(const Call& view, size_t index, Val written);

/// The result of another operator's lowering, of the type of the first argument.
Val lowered(std::string_view name, const std::vector<Arg>& args);

}  // namespace onnxport
