#include "driver/targeting.h"

#include "driver/build_command.h"

namespace onnxport {

Targeting::Targeting(const ExportOptions& options)
    : profile_(targets::find_target(options.target)) {
  targets::check_opset(*profile_, options.opset);
}

bool Targeting::is_target(std::string runtime) const {
  if (profile_->runtime.empty() || !runtime.starts_with(profile_->runtime)) return false;
  if (!profile_->is_shipped || profile_->name == targets::family_of(*profile_)) return true;
  runtime.resize(std::min(runtime.size(),
                          runtime.find_first_not_of("0123456789. ", profile_->runtime.size())));
  return targets::find_shipped(runtime) == profile_;
}

Runtime& Targeting::runtime(Runtime& standard) {
  if (own_ == nullptr && !profile_->runtime.empty() && profile_->runtime != kDefaultTarget)
    own_ = standard.other(profile_->runtime);
  if (own_ != nullptr && !is_target(own_->name())) own_.reset();
  return own_ != nullptr ? *own_ : standard;
}

Verification Targeting::verified(Runtime& standard,
                                 const std::function<Verification(Runtime&)>& verify) {
  Runtime& chosen = runtime(standard);
  try {
    return verify(chosen);
  } catch (const Error& error) {
    const Diagnostic& cause = error.diagnostic;
    const bool is_the_run = cause.code == "verification-failed" || cause.code == "runtime-failed";
    if (&chosen == &standard || !is_the_run) throw;
    verify(standard);
    Error fault("target-fault", "the file is right on {}, but not on {}", standard.name(),
                chosen.name());
    for (const std::string& note : std::vector{cause.message} + cause.notes) fault.note(note);
    throw fault.at(cause.where)
        .help(fmt::format("nothing was written; a profile that extends `{}` and rules out this "
                          "form has it rebuilt from other operators",
                          profile_->name));
  }
}

void Targeting::describe(const targets::Fitted& fitted, const Ranges& ranges, const Point& usual,
                         Report& report) const {
  report.target = profile_->name;
  report.notes = report.notes + fitted.notes;
  if (profile_->is_shipped && profile_->name == kDefaultTarget) return;
  const std::string build = build_command(profile_->build, ranges, usual, report);
  report.fit = std::make_shared<TargetReport>(TargetReport{
      report.verification && is_target(report.verification->runtime), fitted.rebuilt, build});
}

}  // namespace onnxport
