#pragma once

// The parsers for option values, and the options that subcommands share.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/command.h"
#include "tarn/context.h"
#include "tarn/pooling.h"

namespace tarn::cli {

OptionParser make_flag_parser(bool& target);
OptionParser make_path_parser(std::string& target);
// Accepts a path whose extension is one that Tarn can write.
OptionParser make_output_path_parser(std::string& target);
OptionParser make_integer_parser(std::int64_t& target);
OptionParser make_integer_parser(std::optional<std::int32_t>& target);
OptionParser make_float_parser(std::optional<float>& target);
// Accepts one integer for all spatial axes, or one for each: "3", "3,5" or "3x5".
OptionParser make_list_parser(Dims& target);
// Repeats a single value for each of the axes.
Dims broadcast_to_axes(const Dims& values, std::size_t axes);

OptionParser make_name_parser(const std::vector<std::string>& names, std::function<void(std::size_t index)> store);

template <typename Choice, typename Target>
OptionParser make_choice_parser(Target& target, const std::vector<std::pair<std::string, Choice>>& choices) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& named : choices) names.push_back(named.first);
  return make_name_parser(names, [&target, choices](std::size_t index) { target = choices[index].second; });
}

Option make_layout_option(std::optional<Layout>& target);
// Returns --stride, --pad, --pad-begin and --pad-end.
std::vector<Option> make_stride_and_padding_options(Dims& stride, Padding& padding);
// Returns --backend and --threads.
std::vector<Option> make_context_options(ContextOptions& target);

std::vector<Option> concatenate_options(const std::vector<std::vector<Option>>& groups);

}  // namespace tarn::cli
