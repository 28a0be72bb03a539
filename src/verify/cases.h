// The inputs that two programs are held against each other on. Private to this layer.
#pragma once

#include "verify/feeds.h"
#include "verify/references.h"

namespace onnxport {

/// A trial that the reference has been through, or has rejected.
struct Case {
  Trial trial;
  Feed feed;
  Results expected;
};

/// The examples or, if there are none, made-up inputs. Throws a usage error if the reference
/// accepts none.
std::vector<Case> cases_for(FeedMaker maker, const TrialOptions& options, Reference& reference,
                            const Interrupt& interrupt);

}  // namespace onnxport
