#pragma once

#include <span>
#include <string_view>

#include "tarn/activation.h"

namespace tarn::test {

// The definition of one ActivationType in double precision. The tests of activations iterate over these.
struct ActivationReference {
  // It has the default parameters of the ONNX operator.
  Activation activation;
  double (*compute)(const Activation& activation, double x);
  std::string_view onnx_operator;
  // The error that is allowed in addition to the relative one.
  double absolute_tolerance = 0;
  // The string attribute that selects this type, if the operator has one.
  std::string_view onnx_attribute{};
  std::string_view onnx_attribute_value{};
};

// The rows are in the order of ActivationType.
std::span<const ActivationReference> get_activation_references();

double reference_activation(const Activation& activation, double x);

}  // namespace tarn::test
