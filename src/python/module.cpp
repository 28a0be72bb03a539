#include "python/capture.h"
#include "python/catalog.h"
#include "python/errors.h"
#include "python/export.h"
#include "python/inspect.h"
#include "python/reduce.h"
#include "python/terminal.h"

NB_MODULE(_native, module) {
  using namespace onnxport::python;
  // Reports and errors often live until the interpreter ends, which is no leak.
  nanobind::set_leak_warnings(false);
  module.attr("version") = ONNXPORT_VERSION;
  bind_errors(module);
  bind_options(module);
  bind_report(module);
  bind_capture(module);
  bind_export(module);
  bind_files(module);
  bind_check(module);
  bind_inspect(module);
  bind_reduce(module);
  bind_catalog(module);
  bind_command_line(module);
  bind_terminal(module);
}
