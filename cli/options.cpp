#include "cli/options.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string_view>

#include "cli/files/array_file.h"

namespace tarn::cli {
namespace {

template <typename Integer>
Integer parse_integer(std::string_view text) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::result_out_of_range) throw UsageError("that is out of range");
  if (error != std::errc() || end != text.data() + text.size()) throw UsageError("it takes integers only");
  return value;
}

template <typename Integer, typename Target>
OptionParser make_typed_integer_parser(Target& target) {
  return {"N", [&target](const std::string& text) { target = parse_integer<Integer>(text); }};
}

Dims parse_list(std::string_view text) {
  Dims values;
  while (true) {
    const std::size_t separator = text.find_first_of(",x");
    values.push_back(parse_integer<std::int64_t>(text.substr(0, separator)));
    if (separator == std::string_view::npos) return values;
    text.remove_prefix(separator + 1);
  }
}

}  // namespace

OptionParser make_flag_parser(bool& target) {
  return {"", [&target](const std::string& /*text*/) { target = true; }};
}

OptionParser make_path_parser(std::string& target) {
  return {"FILE", [&target](const std::string& text) { target = text; }};
}

OptionParser make_output_path_parser(std::string& target) {
  return {"FILE", [&target](const std::string& text) {
            if (!get_format_by_extension(text)) throw UsageError("it must end in .npy, .png, .jpg or .jpeg");
            target = text;
          }};
}

OptionParser make_integer_parser(std::int64_t& target) { return make_typed_integer_parser<std::int64_t>(target); }

OptionParser make_integer_parser(std::optional<std::int32_t>& target) {
  return make_typed_integer_parser<std::int32_t>(target);
}

OptionParser make_float_parser(std::optional<float>& target) {
  return {"X", [&target](const std::string& text) {
            char* end = nullptr;
            const float value = std::strtof(text.c_str(), &end);
            if (text.empty() || *end != '\0' || std::isnan(value)) throw UsageError("it must be a number");
            target = value;
          }};
}

OptionParser make_list_parser(Dims& target) {
  return {"N[,N...]", [&target](const std::string& text) { target = parse_list(text); }};
}

Dims broadcast_to_axes(const Dims& values, std::size_t axes) {
  return values.size() == 1 ? Dims::filled(axes, values[0]) : values;
}

OptionParser make_name_parser(const std::vector<std::string>& names, std::function<void(std::size_t index)> store) {
  std::string form;
  for (const std::string& name : names) form += (form.empty() ? "" : "|") + name;
  return {form, [names, form, store = std::move(store)](const std::string& text) {
            const auto found = std::ranges::find(names, text);
            if (found == names.end()) throw UsageError("it must be one of " + form);
            store(found - names.begin());
          }};
}

Option make_layout_option(std::optional<Layout>& target) {
  return {"--layout", make_choice_parser<Layout>(target, {{"nchw", Layout::NCHW}, {"nhwc", Layout::NHWC}}),
          "Channels first or last. Default: nchw for .npy, nhwc for an image"};
}

std::vector<Option> make_stride_and_padding_options(Dims& stride, Padding& padding) {
  const auto both_sides = [&padding](const std::string& text) { padding.begin = padding.end = parse_list(text); };
  return {
      {"--stride", make_list_parser(stride), "The distance between windows. Default: 1"},
      {"--pad", {"N[,N...]", both_sides}, "Padding on both sides. Default: 0"},
      {.name = "--pad-begin",
       .value = make_list_parser(padding.begin),
       .help = "Padding before",
       .excludes = {"--pad"}},
      {.name = "--pad-end", .value = make_list_parser(padding.end), .help = "Padding after", .excludes = {"--pad"}},
  };
}

std::vector<Option> make_context_options(ContextOptions& target) {
  return {
      {"--backend", make_choice_parser<Backend>(target.backend, {{"cpu", Backend::Cpu}, {"gles", Backend::Gles}}),
       "Where to run. Default: cpu"},
      {"--threads", make_typed_integer_parser<int>(target.threads), "CPU threads. Default: one for each big core"},
  };
}

std::vector<Option> concatenate_options(const std::vector<std::vector<Option>>& groups) {
  std::vector<Option> options;
  for (const std::vector<Option>& group : groups) options.insert(options.end(), group.begin(), group.end());
  return options;
}

}  // namespace tarn::cli
