// Failures of the standard library, as diagnostics.
#pragma once

#include <optional>
#include <stdexcept>
#include <variant>

#include "support/diagnostic.h"

namespace onnxport {

/// Runs `work`. An exception that a host throws, as for Ctrl-C, passes through unchanged.
template <typename Work>
auto with_faults_as_errors(const Work& work) {
  const auto internal = [](const std::exception& fault) {
    return Error("internal", "onnxport failed: {}", fault.what()).help("please report this");
  };
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw Error("out-of-memory", "onnxport ran out of memory");
  } catch (const std::logic_error& fault) {
    throw internal(fault);
  } catch (const std::runtime_error& fault) {
    throw internal(fault);
  } catch (const std::bad_variant_access& fault) {
    throw internal(fault);
  } catch (const std::bad_optional_access& fault) {
    throw internal(fault);
  }
}

}  // namespace onnxport
