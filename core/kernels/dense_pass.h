#pragma once

// Helpers for kernels that compute each element of a dense tensor from the same element of another.

#include <functional>
#include <vector>

#include "core/plan.h"

namespace tarn {

// Returns the uniforms of the dispatch that covers `count` elements from `first`.
using DenseUniforms = std::function<std::vector<std::int32_t>(std::int64_t first, std::int64_t count)>;

// An invocation computes four elements. Binding 0 is the output and 1 the input. Both must be aligned to a vec4.
GlesKernel make_dense_gles_kernel(ShaderVariant variant, const Operand& input, const Operand& output,
                                  const GlesLimits& limits, const DenseUniforms& make_uniforms);

WorkRange get_dense_work_range(const TensorInfo& input, const TensorInfo& output);

}  // namespace tarn
