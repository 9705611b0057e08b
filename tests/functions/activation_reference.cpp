#include "tests/functions/activation_reference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace tarn::test {
namespace {

double clamp_number(double x, double low, double high) { return std::isnan(x) ? x : std::min(std::max(x, low), high); }

// Returns `x * gate`, or its limit of 0 where the gate is 0.
double apply_gate(double x, double gate) { return gate == 0 ? 0 : x * gate; }

constexpr auto kActivationReferences = std::to_array<ActivationReference>({
    {{ActivationType::Identity}, [](const Activation&, double x) { return x; }, "Identity"},
    {{ActivationType::Clamp, {.min = 0}},
     [](const Activation& activation, double x) {
       return clamp_number(x, activation.bounds.min, activation.bounds.max);
     },
     "Relu"},
    {{.type = ActivationType::LeakyRelu, .slope = 0.01F},
     [](const Activation& activation, double x) { return x < 0 ? activation.slope * x : x; },
     "LeakyRelu"},
    {{ActivationType::Sigmoid}, [](const Activation&, double x) { return 1 / (1 + std::exp(-x)); }, "Sigmoid"},
    {{ActivationType::Tanh}, [](const Activation&, double x) { return std::tanh(x); }, "Tanh"},
    {{.type = ActivationType::HardSigmoid, .slope = 0.2F, .offset = 0.5F},
     [](const Activation& activation, double x) {
       return clamp_number((activation.slope * x) + activation.offset, 0, 1);
     },
     "HardSigmoid",
     1e-7},
    {{ActivationType::HardSwish},
     [](const Activation&, double x) { return apply_gate(x, clamp_number((x + 3) / 6, 0, 1)); },
     "HardSwish"},
    {{ActivationType::Silu},
     [](const Activation&, double x) { return apply_gate(x, 1 / (1 + std::exp(-x))); },
     "Swish"},
    {{ActivationType::Gelu},
     [](const Activation&, double x) { return apply_gate(x, std::erfc(-x / std::numbers::sqrt2) / 2); },
     "Gelu",
     1e-8},
    {{ActivationType::GeluTanh},
     [](const Activation&, double x) {
       const double u = std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x));
       // 1 + tanh(u) cancels for negative u, even in double precision.
       return apply_gate(x, u > -1 ? (1 + std::tanh(u)) / 2 : 1 / (1 + std::exp(-2 * u)));
     },
     "Gelu",
     1e-8,
     "approximate",
     "tanh"},
});

// NOLINTNEXTLINE(*-macro-parentheses)
#define TARN_OPERATION(Type, ...) +int{std::string_view(#Type) == "ActivationType"}
constexpr std::size_t kActivationCount = 0
#include "core/kernels/elementwise/operation_table.h"
    ;
static_assert(kActivationReferences.size() == kActivationCount, "each activation needs a reference");

}  // namespace

std::span<const ActivationReference> get_activation_references() { return kActivationReferences; }

double reference_activation(const Activation& activation, double x) {
  return kActivationReferences.at(static_cast<std::size_t>(activation.type)).compute(activation, x);
}

}  // namespace tarn::test
