#include "tests/operators/operator_case.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/error.h"

namespace tarn::test {
namespace {

template <typename... Ops>
constexpr auto list_operators(std::type_identity<std::variant<Ops...>> /*registry*/) {
  return std::array{RegisteredOperator{Ops::kName, make_random_case<Ops>, make_stress_cases<Ops>}...};
}

}  // namespace

std::span<const RegisteredOperator> get_registered_operators() {
  static constexpr std::array kOperators = list_operators(std::type_identity<Operator>{});
  return kOperators;
}

std::vector<DataType> find_supported_types(const RegisteredOperator& entry, Backend backend) {
  const auto is_supported = [&](DataType type) {
    return std::ranges::any_of(std::views::iota(0U, 32U), [&](std::uint64_t seed) {
      CaseGenerator generator(seed);
      const auto plan_case = [&] {
        const OperatorCase test_case = entry.make_random_case(generator, type);
        const std::vector<TensorInfo> outputs = infer_outputs(test_case.op, test_case.inputs);
        Plan plan({.backend = backend});
        plan_operator(test_case.op, make_operands(test_case.op, test_case.inputs, outputs), plan);
      };
      return catch_as_status(entry.name, plan_case).ok();
    });
  };
  std::vector<DataType> types;
  std::ranges::copy_if(kAllTypes, std::back_inserter(types), is_supported);
  return types;
}

ExpectedRanges map_to_ranges(const Values& values, const std::function<Allowed(double)>& get_range) {
  ExpectedRanges ranges;
  for (const double x : values.elements) ranges.push_back(get_range(x));
  return ranges;
}

ExpectedRanges make_ranges(const Values& expected, double error) {
  const DataType type = expected.info.type;
  return map_to_ranges(expected, [&](double x) { return Allowed{stored(type, x - error), stored(type, x + error)}; });
}

Allowed get_activation_range(DataType type, const Activation& activation, double x, double error) {
  if (std::isnan(x)) return {x, x};
  if (std::isinf(x)) error = 0;
  // The two terms of HardSigmoid may cancel.
  if (activation.type == ActivationType::HardSigmoid) error += 2e-7 * std::abs(x);
  const auto [low, high] =
      std::minmax({reference_activation(activation, x - error), reference_activation(activation, x + error),
                   reference_activation(activation, std::clamp(0., x - error, x + error))});
  // The later types are approximated, and some of them are not monotonic.
  const double slack = activation.type > ActivationType::LeakyRelu ? 1e-6 + (error / 8) : 1e-36;
  const auto widen = [&](double y, double direction) {
    return std::isinf(y) ? y : stored(type, y + (direction * (slack + (2e-5 * std::abs(y)))));
  };
  return {widen(low, -1), widen(high, 1)};
}

}  // namespace tarn::test
