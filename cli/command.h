#pragma once

// A subcommand, described as data so that only main.cpp compiles the argument parser.

#include <functional>
#include <string>
#include <vector>

#include "cli/error.h"

namespace tarn::cli {

// Parses an option's text, and stores the value.
struct OptionParser {
  // The syntax that --help shows. It is empty for a flag.
  std::string form{};
  // Throws a UsageError that says what was expected.
  std::function<void(const std::string& text)> store{};
};

struct Option {
  // A name without dashes is a positional argument.
  std::string name{};
  OptionParser value{};
  std::string help{};
  bool required = false;
  // The earlier options that conflict with this one.
  std::vector<std::string> excludes{};
  // The option may occur many times, and each value is stored in order.
  bool repeated = false;
};

struct Command {
  std::string name{};
  std::string summary{};
  // The footer of --help.
  std::string details{};
  std::vector<Option> options{};
  // This closure owns the variables that the options store into.
  std::function<void()> run{};
};

Command make_info_command();
Command make_pool_command();
Command make_unpool_command();
Command make_inspect_command();
Command make_run_command();
Command make_bench_command();

}  // namespace tarn::cli
