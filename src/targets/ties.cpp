// Samples of a nearest Resize that lie exactly between two choices.
#include "targets/fit.h"
#include "targets/loop_survey.h"
#include "targets/objections.h"

namespace onnxport::targets {

void spell_out_nearest(Model& model) {
  const int opset = model.opsets.at("");
  Limit row{{.operators = Operators{"Resize"}}, [](const Node& node) {
              return node.attribute<std::string>("mode", "nearest") == "nearest" &&
                     node.inputs.size() == 4 && node.inputs[3] != nullptr;
            }};
  const Profile profile{.is_lenient = true, .limits = {row}};
  opset::raise(model);
  Facts any_sizes({}, {});
  LoopSurvey(model, any_sizes).visit(model.graph);
  opset::lower_within(model, any_sizes, opset, ProfileLimits(profile, opset));
}

}  // namespace onnxport::targets
