#include "tests/pooling/cases.h"

#include <cmath>
#include <limits>
#include <sstream>

#include "tests/support/random.h"
#include "tests/support/values.h"

namespace tarn::test {
namespace {

// For floats, this is the largest magnitude that keeps a sum of squares within F32's range.
double get_extreme_value(DataType type, bool is_highest) {
  if (type == DataType::QU8) return is_highest ? 255 : 0;
  if (type == DataType::QS8) return is_highest ? 127 : -128;
  if (type == DataType::QS16) return is_highest ? 32767 : -32768;
  return (type == DataType::F16 ? 60000 : 0x1p48) * (is_highest ? 1 : -1);
}

// The count ranges from one to most of the tensor, so that windows of any size occur with and without one.
void add_special_values(RandomGenerator& random, DataType type, std::vector<double>& values) {
  const double only_special = random.chance(0.15) ? -std::numeric_limits<double>::infinity() : 0;
  for (std::int64_t remaining = random.size(1, std::ssize(values)); remaining > 0; --remaining) {
    double value = get_extreme_value(type, random.chance(0.5));
    if (is_float(type) && random.chance(0.85))
      value = only_special != 0 ? only_special : stored(type, random_special(random));
    values[random.bits() % values.size()] = value;
  }
}

double apply_distribution(const Case& test_case, double uniform, RandomGenerator& random) {
  const bool is_float_type = is_float(test_case.type);
  switch (test_case.distribution) {
    case Distribution::Negative:
      return is_float_type ? stored(test_case.type, uniform - 3)
                           : get_extreme_value(test_case.type, false) + std::fmod(std::abs(uniform), 64);
    case Distribution::FewValues:
      return is_float_type ? std::round(uniform * 1.5) : std::fmod(uniform, 3);
    case Distribution::Highest:
    case Distribution::Lowest:
      return random.chance(0.01) ? uniform
                                 : get_extreme_value(test_case.type, test_case.distribution == Distribution::Highest);
    case Distribution::Uniform:
    case Distribution::Special:
      break;
  }
  return uniform;
}

std::string format_braced(const Dims& dims) {
  std::string text;
  for (const std::int64_t value : dims) text += (text.empty() ? "" : ", ") + std::to_string(value);
  return "{" + text + "}";
}

void describe_pooling(const PoolingInfo& info, std::ostream& text) {
  text << "{.type = PoolingType::" << to_string(info.type);
  if (!info.size.empty()) text << ", .size = " << format_braced(info.size);
  if (!info.stride.empty()) text << ", .stride = " << format_braced(info.stride);
  if (info.padding.mode != PaddingMode::Explicit) {
    text << ", .padding = Padding::same_" << (info.padding.mode == PaddingMode::SameUpper ? "upper()" : "lower()");
  } else if (!info.padding.begin.empty() || !info.padding.end.empty()) {
    text << ", .padding = {" << format_braced(info.padding.begin) << ", " << format_braced(info.padding.end) << '}';
  }
  if (!info.dilation.empty()) text << ", .dilation = " << format_braced(info.dilation);
  if (info.rounding == Rounding::Ceil) text << ", .rounding = Rounding::Ceil";
  if (info.exclude_padding) text << ", .exclude_padding = true";
  if (!info.output_size.empty()) text << ", .output_size = " << format_braced(info.output_size);
  if (info.divisor != 0) text << ", .divisor = " << info.divisor;
  if (info.clamp != Clamp{}) {
    text << ", .clamp = {";
    if (std::isfinite(info.clamp.min)) text << ".min = " << info.clamp.min << ", ";
    if (std::isfinite(info.clamp.max)) text << ".max = " << info.clamp.max;
    text << '}';
  }
  text << '}';
}

}  // namespace

std::vector<double> make_input_values(const Case& test_case) {
  if (!test_case.values.empty()) return test_case.values;
  RandomGenerator random(test_case.seed);
  std::vector<double> values = random_values(random, test_case.type, test_case.shape.elements());
  for (double& value : values) {
    // Subnormals may flush to zero, so they have a test of their own.
    if (test_case.type == DataType::F16 && std::abs(value) < 0x1p-14) value = 0;
    value = apply_distribution(test_case, value, random);
  }
  if (test_case.distribution == Distribution::Special) add_special_values(random, test_case.type, values);
  return values;
}

std::string describe(const Case& test_case) {
  constexpr std::array kDistributionNames{"Uniform", "Negative", "FewValues", "Highest", "Lowest", "Special"};
  std::ostringstream text;
  text.precision(9);
  text << "Case{.shape = " << format_braced(test_case.shape) << ", .info = ";
  describe_pooling(test_case.info, text);
  text << ", .type = DataType::" << to_string(test_case.type);
  if (!is_float(test_case.type)) {
    text << ", .quantization = {" << test_case.quantization.scale << ", " << test_case.quantization.zero_point << '}';
  }
  if (const auto& output = test_case.output_quantization) {
    text << ", .output_quantization = {{" << output->scale << ", " << output->zero_point << "}}";
  }
  if (test_case.indices) text << ", .indices = true";
  if (test_case.values.empty())
    text << ", .distribution = Distribution::"
         << kDistributionNames.at(static_cast<std::size_t>(test_case.distribution));
  if (test_case.has_random_strides) text << ", .has_random_strides = true";
  text << ", .seed = " << test_case.seed << '}';
  return text.str();
}

}  // namespace tarn::test
