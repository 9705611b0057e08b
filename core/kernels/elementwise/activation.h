#pragma once

// The interface through which other kernels fuse an activation.

#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "core/isa.h"
#include "tarn/activation.h"
#include "tarn/tensor_info.h"

namespace tarn {

// The index of a row of the table.
enum class ElementwiseId : std::int32_t {
#define TARN_OPERATION(Type, Name, ...) Name,
#include "core/kernels/elementwise/operation_table.h"
};

// Throws unless the type is known and the parameters that it uses are valid.
void check_activation(const Activation& activation);

// The loop accesses exactly `count` elements, and may run in place.
using ActivationLoop = void (*)(const std::byte* input, std::byte* output, Index count, const Activation& activation);

// `type` is F32 or F16.
ActivationLoop get_activation_loop(ActivationType activation, DataType type, Isa isa);

// Mirrors struct Activation of core/shaders/activation.glsl.
struct GlesActivation {
  ElementwiseId id{};
  // The bounds of a Clamp; otherwise the slope and the offset.
  float alpha = 0;
  float beta = 0;
};

GlesActivation to_gles_activation(const Activation& activation);

}  // namespace tarn
