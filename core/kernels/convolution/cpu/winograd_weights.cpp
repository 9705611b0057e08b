// The weight transform of Winograd's method, and the error gains that follow from the same interpolation points.

#include <cmath>
#include <numeric>

#include "core/kernels/convolution/cpu/winograd_points.h"
#include "core/kernels/convolution/cpu/winograd_tiling.h"

namespace tarn::convolution {
namespace {

using Matrix = std::vector<std::vector<double>>;

std::vector<double> get_finite_points(const TileAxis& axis) {
  std::vector<double> points(has_zero_point(axis.point_count) ? 1 : 0);
  for (Index pair = 0; pair < get_pair_count(axis.point_count); ++pair) {
    points.insert(points.end(), {get_pair_point(axis.point_count, pair), -get_pair_point(axis.point_count, pair)});
  }
  return points;
}

// Returns {point, tap}. An entry is the tap's power of the point, divided by the point's distances to the other points,
// which the input transform omits.
Matrix make_axis_transform(const TileAxis& axis) {
  const std::vector<double> points = get_finite_points(axis);
  Matrix transform;
  for (const double point : points) {
    double factor = 1;
    for (const double other : points) factor /= other == point ? 1 : point - other;
    for (double& entry : transform.emplace_back(axis.window_size)) {
      entry = factor;
      factor *= point;
    }
  }
  transform.emplace_back(axis.window_size).back() = 1;
  return transform;
}

// Returns the Kronecker product of the two axes' transforms, as {point, tap}.
std::vector<float> make_weight_transform(const WinogradTiling& tiling) {
  std::vector<float> transform;
  const Matrix x_transform = make_axis_transform(tiling.width);
  for (const std::vector<double>& y_factors : make_axis_transform(tiling.height)) {
    for (const std::vector<double>& x_factors : x_transform) {
      for (const double y_factor : y_factors) {
        for (const double x_factor : x_factors) transform.push_back(static_cast<float>(y_factor * x_factor));
      }
    }
  }
  return transform;
}

// The transform is itself a GEMM, of that matrix and the taps of each input channel.
void pack_transformed_weights(const Weights& weights, const WinogradTiling& tiling, const IndirectGemm& gemm,
                              std::byte* packed) {
  const std::vector<float> transform = make_weight_transform(tiling);
  const Index point_count = tiling.point_count();
  const Index tap_count = tiling.height.window_size * tiling.width.window_size;
  std::vector<Index> row_offsets(point_count);
  std::vector<Index> k_offsets(tap_count);
  for (Index point = 0; point < point_count; ++point) row_offsets[point] = kGemmF32.get_bytes(point * tap_count);
  for (Index tap = 0; tap < tap_count; ++tap) k_offsets[tap] = kGemmF32.get_bytes(tap);

  std::vector<float> rows;
  for (Index panel = 0; panel < gemm.panel_count(); ++panel) {
    const Index width = gemm.get_padded_width(panel);
    const Index row_bytes = kGemmF32.get_bytes(width);
    read_weight_panel(weights, gemm.get_first_column(panel), gemm.get_column_count(panel), width, rows);
    std::byte* matrices = packed + (point_count * gemm.get_panel_offset(panel));
    for (Index channel = 0; channel < gemm.depth(); ++channel) {
      gemm.config().microkernel(
          {.input = reinterpret_cast<const std::byte*>(transform.data()),
           .row_offsets = row_offsets.data(),
           .row_count = point_count,
           .k_offsets = k_offsets.data(),
           .remainder_count = tap_count,
           .weights = reinterpret_cast<const std::byte*>(rows.data() + (channel * tap_count * width)),
           .tile = {
               .output = matrices + (channel * row_bytes), .stride = gemm.depth() * row_bytes, .column_count = width}});
    }
  }
}

}  // namespace

std::vector<double> compute_error_gains(const TileAxis& axis) {
  const std::vector<double> roots = get_finite_points(axis);
  const Matrix weight_transform = make_axis_transform(axis);
  Matrix variances(axis.tile_size, std::vector<double>(axis.point_count));
  for (Index point = 0; point < axis.point_count; ++point) {
    // A row of the input transform is the polynomial whose roots are the other finite points.
    std::vector<double> polynomial(axis.point_count);
    polynomial[0] = 1;
    for (Index root = 0; root < std::ssize(roots); ++root) {
      for (Index power = axis.point_count - 1; root != point && power >= 0; --power) {
        polynomial[power] = (power > 0 ? polynomial[power - 1] : 0) - (roots[root] * polynomial[power]);
      }
    }
    const std::vector<double>& factors = weight_transform[point];
    const double weight_variance = std::inner_product(factors.begin(), factors.end(), factors.begin(), 0.);
    for (Index output = 0; output < axis.tile_size; ++output) {
      // The point at infinity contributes to the last output only.
      double gain = output == axis.tile_size - 1 ? 1 : 0;
      if (point < std::ssize(roots)) gain = std::pow(roots[point], 2 * output);
      for (Index input = 0; input < axis.point_count; ++input) {
        variances[output][input] += gain * weight_variance * polynomial[input] * polynomial[input];
      }
    }
  }
  std::vector<double> gains(axis.point_count);
  for (const std::vector<double>& row : variances) std::ranges::transform(gains, row, gains.begin(), std::ranges::max);
  return gains;
}

Operand transform_weights(const Weights& weights, const WinogradTiling& tiling, const IndirectGemm& gemm, Plan& plan) {
  const Dims shape{std::int64_t{tiling.point_count()} * gemm.depth(),
                   gemm.config().pad_to_vectors(gemm.column_count())};
  return plan.constant({shape}, [=](std::byte* packed) { pack_transformed_weights(weights, tiling, gemm, packed); });
}

}  // namespace tarn::convolution
