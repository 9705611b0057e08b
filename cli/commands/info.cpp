#include <format>
#include <iostream>

#include "cli/command.h"
#include "tarn/context.h"
#include "tarn/text.h"

namespace tarn::cli {
namespace {

void print_info() {
  for (const Backend backend : {Backend::Cpu, Backend::Gles}) {
    std::cout << to_string(backend) << '\n';
    const Result<Context> context = Context::create({.backend = backend});
    std::vector<DeviceProperty> properties{{"unavailable", context.status().message()}};
    if (context.ok()) properties = context->properties();
    for (const auto& [name, value] : properties) std::cout << std::format("  {:<32} {}\n", name, escape_text(value));
  }
}

}  // namespace

Command make_info_command() {
  return {.name = "info",
          .summary = "Show the CPU target and cores, and the GL renderer and limits",
          .details = "A backend that is missing is listed with the reason. TARN_ISA=NAME forces a CPU target.",
          .run = print_info};
}

}  // namespace tarn::cli
