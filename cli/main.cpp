#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>
#include <new>
#include <string>
#include <vector>

#include "cli/command.h"
#include "tarn/text.h"
#include "tarn/version.h"

namespace tarn::cli {
namespace {

constexpr int kFailureStatus = 1;
constexpr int kUsageStatus = 2;

void add_option(CLI::App& app, const Option& option) {
  const auto store = [&option](const std::string& text) {
    try {
      option.value.store(text);
    } catch (const UsageError& error) {
      throw UsageError(option.name + " is '" + text + "', but " + error.what());
    }
  };
  CLI::Option* added = nullptr;
  if (option.value.form.empty()) {
    added = app.add_flag_callback(option.name, [store] { store(""); }, option.help);
  } else {
    added = app.add_option_function<std::string>(option.name, store, option.help)->type_name(option.value.form);
  }
  added->required(option.required);
  if (option.repeated) added->trigger_on_parse();
  for (const std::string& other : option.excludes) added->excludes(other);
}

void run(int argc, char** argv) {
  const std::vector<Command> commands{make_info_command(),    make_pool_command(), make_unpool_command(),
                                      make_inspect_command(), make_run_command(),  make_bench_command()};

  CLI::App app("Runs neural networks, and single layers, on the CPU or through OpenGL ES.", "tarn");
  app.set_version_flag("--version", "tarn " TARN_VERSION_STRING);
  app.footer("Exit status: 0 for success, 1 for a rejected input, 2 for a usage error.");
  app.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
    subcommand->footer(command.details)->callback(command.run);
    for (const Option& option : command.options) add_option(*subcommand, option);
  }

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw UsageError("a subcommand is required");
  } catch (const CLI::Success& help) {
    app.exit(help);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
}

int report_error(int status, const std::string& message) {
  std::cerr << "tarn: " << escape_text(message) << '\n';
  if (status == kUsageStatus) std::cerr << "Add --help for the options.\n";
  return status;
}

}  // namespace
}  // namespace tarn::cli

int main(int argc, char** argv) {
  namespace cli = tarn::cli;
  try {
    cli::run(argc, argv);
    return 0;
  } catch (const cli::UsageError& error) {
    return cli::report_error(cli::kUsageStatus, error.what());
  } catch (const std::bad_alloc&) {
    return cli::report_error(cli::kFailureStatus, "out of memory");
  } catch (const std::exception& error) {
    return cli::report_error(cli::kFailureStatus, error.what());
  }
}
