#pragma once

// Strided copies and fills, with negative and zero strides that a TensorInfo cannot describe.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/plan.h"

namespace tarn {

// The origin and strides of a region within a slot, in elements. An input's strides may be negative, or 0 to broadcast.
struct RegionLayout {
  int slot = 0;
  std::int64_t origin = 0;
  Dims strides{};
};

// `first_element` is the coordinates at which the region starts, which may be in the border.
RegionLayout get_region_layout(const Operand& tensor, const Dims& first_element = {});

// Copies `input` to `output` or, without an input, fills `output` with the low bytes of `constant`.
struct RegionWrite {
  Dims shape{};
  DataType type = DataType::F32;
  RegionLayout output{};
  std::optional<RegionLayout> input{};
  std::uint64_t constant = 0;

  [[nodiscard]] Dims get_input_strides() const { return input ? input->strides : Dims::filled(shape.size(), 0); }
};

// The outputs are disjoint, no write reads the output of another, and either all have an input or none has.
void plan_region_writes(const std::string& name, const std::vector<RegionWrite>& writes, Plan& plan);
// Returns the GLES kernel that plan_region_writes() adds. Its shaders include core/shaders/runs.glsl.
GlesKernel make_gles_region_kernel(const std::vector<RegionWrite>& writes, const GlesLimits& limits);

}  // namespace tarn
