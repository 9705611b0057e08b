#pragma once

// The interface between the pooling operator, which stages operands, and each backend's kernels.

#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "core/kernels/pooling/geometry.h"
#include "core/plan.h"

namespace tarn {

struct PoolingProblem {
  PoolingGeometry geometry{};
  Operand input{};
  Operand output{};
  std::optional<Operand> indices{};
  // Whether every tap may be read, because the input's border holds the identity: the lowest value for Max, and zero
  // otherwise. This is never set with indices, because a border element could win a tie.
  bool has_identity_border = false;
  // Whether the output's strides come from PoolingBackend::align_rows(), so that its row padding may be overwritten.
  bool has_padded_output = false;
};

// Which operands are copied through the workspace.
struct PoolingStaging {
  bool input = false;
  bool output = false;
  bool indices = false;
};

struct PoolingBackend {
  // The names that describe() can show, so that tests can check that they reach every kernel.
  std::span<const std::string_view> kernel_names;
  PoolingStaging (*choose_staging)(const PoolingProblem& problem);
  // Gives a dense description, which may have a border, the strides that the kernels prefer.
  TensorInfo (*align_rows)(const TensorInfo& info);
  // Selects and adds the kernels, for operands that need no further staging.
  void (*plan_kernels)(const PoolingProblem& problem, Plan& plan);
};

const PoolingBackend& get_cpu_pooling_backend();
const PoolingBackend& get_gles_pooling_backend();

// Returns whether the problem is a Max whose output has another quantization than its input.
bool is_requantizing_max(const PoolingProblem& problem);
// Requantization preserves order, so such a problem is a Max into a temporary tensor, followed by a 1x1 Average.
std::pair<PoolingProblem, PoolingProblem> split_requantizing_max(const PoolingProblem& problem,
                                                                 const PoolingBackend& backend, Plan& plan);

}  // namespace tarn
