#pragma once

#include <array>
#include <limits>
#include <optional>

#include "core/kernels/pooling/backend.h"
#include "core/kernels/pooling/cpu/axis.h"
#include "core/kernels/pooling/cpu/microkernels.h"

namespace tarn::pooling {

// The CPU kernels see only channels-last images. An NCHW tensor is treated as many one-channel images.
enum Dimension : std::size_t { kImage, kDepth, kHeight, kWidth, kChannel };
using Extent = std::array<Index, 5>;

// The maximum length of a sequential float sum, and of a sum of bytes in 16-bit lanes.
inline constexpr Index kMaxSumTerms = 256;

// The estimated cost of a kernel that does not support the problem.
inline constexpr double kInfiniteCost = std::numeric_limits<double>::infinity();

// Returns nothing if the tensor cannot be viewed as such images with contiguous channels.
std::optional<Extent> get_image_byte_strides(const TensorInfo& info);

// A PoolingProblem as channels-last images.
struct CpuProblem {
  CpuProblem(const PoolingProblem& request, const Target& target);

  [[nodiscard]] const PoolingAxis& axis(std::size_t dimension) const { return axes[dimension - kDepth]; }
  [[nodiscard]] Index channels() const { return outputs[kChannel]; }
  [[nodiscard]] Index element_bytes() const { return input_byte_strides[kChannel]; }
  // The dilation is capped, because one that exceeds the input is never applied and could overflow.
  [[nodiscard]] Index get_tap_stride_bytes(std::size_t dimension) const {
    const PoolingAxis& windows = axis(dimension);
    return std::min(static_cast<Index>(windows.dilation), windows.readable().size() - 1) *
           input_byte_strides[dimension];
  }
  [[nodiscard]] Index max_tap_count() const { return static_cast<Index>(geometry.max_tap_count()); }
  [[nodiscard]] TapCounts make_tap_counts(Index read, Index divisor_factor) const;
  [[nodiscard]] double estimated_cost() const;
  [[nodiscard]] bool has_contiguous_rows(const Extent& byte_strides) const {
    return byte_strides[kWidth] == channels() * element_bytes();
  }

  [[nodiscard]] const Microkernels& get_microkernels(Arithmetic requested) const;

  PoolingGeometry geometry;
  Isa isa;
  CpuFeatures features;
  DataType type;
  std::array<PoolingAxis, 3> axes;
  Extent outputs{};
  Extent input_byte_strides{};
  Extent output_byte_strides{};
  // The arithmetic for a full window, provided that no float sum has more than kMaxSumTerms sequential terms.
  Arithmetic arithmetic;
  Epilogue epilogue{};
  // Whether all windows along a dimension have the same epilogue.
  std::array<bool, 5> has_uniform_divisor{};
  // The microkernels that reduce a window in one pass, or null if the windows are too large.
  const Microkernels* small_window_kernels = nullptr;
};

// Returns whether the pooling is global and the plane's pixels have a uniform stride.
bool is_strided_global(const CpuProblem& problem);
Index get_plane_pixel_count(const CpuProblem& problem);
TapCounts get_plane_tap_counts(const CpuProblem& problem);

// The base of every pooling kernel. Strides are in bytes. The outputs are the tensor, any indices and any partials.
class PoolingKernel : public CpuKernel {
 public:
  explicit PoolingKernel(CpuProblem problem) : problem_(std::move(problem)) {}

 protected:
  [[nodiscard]] const CpuProblem& problem() const { return problem_; }
  [[nodiscard]] const Microkernels& small_kernels() const { return *problem_.small_window_kernels; }
  [[nodiscard]] Index input_stride(std::size_t dimension) const { return problem_.input_byte_strides[dimension]; }
  [[nodiscard]] Index output_stride(std::size_t dimension) const { return problem_.output_byte_strides[dimension]; }
  [[nodiscard]] Invariants make_invariants(const CpuArguments& arguments, Index index_offset_bytes = 0) const {
    return {&problem_.epilogue, arguments.inputs[0], arguments.outputs[0], arguments.outputs[1], index_offset_bytes};
  }

 private:
  CpuProblem problem_;
};

}  // namespace tarn::pooling
