#include "core/kernels/convolution/cpu/winograd_tiling.h"

#include <algorithm>

#include "core/kernels/convolution/cpu/staging.h"
#include "core/kernels/convolution/cpu/winograd_points.h"

namespace tarn::convolution {
namespace {

// The maximum error of a tiling, relative to direct summation. With more, the error check would reject ordinary data.
constexpr double kMaxRelativeError = 11.5;
// The maximum cost relative to the direct kernel. A layer that runs both then takes less than twice the direct time.
constexpr double kMaxRelativeCost = 0.75;
// Transformed weights may take this many bytes, or three times the size of the original weights.
constexpr double kWeightBudgetBytes = 16 << 20;

double get_relative_error(const TileAxis& axis) {
  return axis.point_count == 1 ? 1 : kPointSets[axis.point_count - kMinPointCount].relative_error;
}

std::vector<TileAxis> list_tilings(const WindowAxis& axis) {
  if (axis.stride != 1 || axis.dilation != 1 || axis.size == 2) return {};
  if (axis.size == 1) return axis.is_pointwise() ? std::vector{TileAxis(axis, 1)} : std::vector<TileAxis>();
  std::vector<TileAxis> tilings;
  for (Index tile_size = 2; tile_size + axis.size - 1 <= kMaxPointCount; ++tile_size) {
    tilings.emplace_back(axis, tile_size);
  }
  return tilings;
}

// The unit of cost is the time of one vector multiply-add.
class CostModel {
 public:
  CostModel(const ConvolutionProblem& problem, const GemmConfig& config)
      : channel_count_(static_cast<double>(problem.group_inputs())),
        input_vectors_(static_cast<double>(ceil_div<std::int64_t>(problem.group_inputs(), config.lane_count))),
        output_vectors_(static_cast<double>(ceil_div<std::int64_t>(problem.group_outputs(), config.lane_count))),
        load_cost_(config.weight.get_bytes(config.lane_count) == kCacheLine ? 12 : 6) {}

  // In a network, the weights stream from main memory concurrently with the arithmetic.
  [[nodiscard]] double estimate_gemms(double row_count, double gemm_count, double tap_count) const {
    const double weight_vectors = gemm_count * tap_count * channel_count_ * output_vectors_;
    const double arithmetic_cost = (row_count + 0.5) * (weight_vectors + (2 * gemm_count * output_vectors_));
    const double memory_cost = weight_vectors * load_cost_;
    return std::max(arithmetic_cost, memory_cost) + (0.3 * std::min(arithmetic_cost, memory_cost));
  }

  [[nodiscard]] double estimate_winograd(const WinogradTiling& tiling, double image_count) const {
    const double tile_count = image_count * static_cast<double>(tiling.height.tile_count * tiling.width.tile_count);
    const auto point_count = static_cast<double>(tiling.point_count());
    const auto estimate_pass = [](const TileAxis& axis) {
      return axis.point_count == 1 ? 0 : 2 + (0.3 * static_cast<double>(axis.point_count));
    };
    const double cost_per_vector = 2 + estimate_pass(tiling.height) + estimate_pass(tiling.width);
    const double error_check_cost = (4 * input_vectors_) + 20;
    const double cost_per_point = ((input_vectors_ + output_vectors_ + 1) * cost_per_vector) + error_check_cost;
    // A tile also has a fixed cost, and work outside the GEMM runs at about two thirds of the peak rate.
    const double cost_per_tile = 1.5 * (400 + (point_count * cost_per_point));
    return estimate_gemms(tile_count, point_count, 1) + (tile_count * cost_per_tile);
  }

 private:
  double channel_count_;
  double input_vectors_;
  double output_vectors_;
  // For one vector of weights from main memory.
  double load_cost_;
};

}  // namespace

std::optional<WinogradTiling> select_tiling(const ConvolutionProblem& problem, const Target& target) {
  const GemmConfig& config = select_gemm_config(DataType::F32, target);
  const auto tap_count = static_cast<double>(problem.height.size * problem.width.size);
  if (problem.plan == ConvolutionPlan::Direct || problem.groups != 1 || tap_count == 1 ||
      problem.group_inputs() < config.lane_count) {
    return std::nullopt;
  }
  const auto image_count = static_cast<double>(problem.batch());
  const double pixel_count = image_count * static_cast<double>(problem.height.output * problem.width.output);
  const double matrix_bytes = static_cast<double>(problem.group_inputs() * problem.group_outputs()) * sizeof(float);
  const double max_weight_bytes = std::max(kWeightBudgetBytes, 3 * tap_count * matrix_bytes);
  const CostModel model(problem, config);
  const CostModel direct_model(problem, select_config(problem, target));
  double best_cost = kMaxRelativeCost * direct_model.estimate_gemms(pixel_count, 1, tap_count);
  std::optional<WinogradTiling> best_tiling;
  for (const TileAxis& height : list_tilings(problem.height)) {
    for (const TileAxis& width : list_tilings(problem.width)) {
      const WinogradTiling tiling{height, width};
      if (get_relative_error(height) * get_relative_error(width) > kMaxRelativeError) continue;
      if (static_cast<double>(tiling.point_count()) * matrix_bytes > max_weight_bytes) continue;
      if (const double cost = model.estimate_winograd(tiling, image_count); cost < best_cost) {
        best_cost = cost;
        best_tiling = tiling;
      }
    }
  }
  return best_tiling;
}

}  // namespace tarn::convolution
