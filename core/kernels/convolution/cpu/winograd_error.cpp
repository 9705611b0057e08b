#include "core/kernels/convolution/cpu/winograd_error.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <span>

#include "core/weights.h"

namespace tarn::convolution {
namespace {

// The error estimate, in standard deviations of the error of a tile's least accurate output.
constexpr double kStandardDeviations = 4.5;
// Limits lower scale / upper scale, because a window's inputs may coincide with the small weights of each kernel.
constexpr float kMaxScaleRatio = 1.F / 16;
// Weights below these fractions of their kernel's mean magnitude count as small and as negligible.
constexpr float kSmallWeight = 1.F / 16;
constexpr float kNegligibleWeight = 1.F / 256;
// A window needs so many significant inputs that all their weights are negligible with at most this probability.
constexpr float kMissProbability = 1e-8F;
constexpr float kMinSignificantInputs = 4;
// Within these limits, the transformed weights, inputs and sums neither overflow nor lose precision to underflow.
constexpr float kMinUpperScale = 1e-9F;
constexpr float kMinScaledInput = 1e-15F;
constexpr float kMinProduct = 1e-30F;
constexpr float kMaxWeight = 1e25F;
constexpr float kMaxAbsoluteError = 1e25F;

// The first cache line of the statistics. The zero pixel, the lower scales and the upper scales follow it.
struct StatisticsHeader {
  // The factor of the largest filter over the scales, or 0 if the weights are unsuitable for Winograd's method.
  float max_filter_scale;
  float min_scaled_input;
  // The minimum of a window's squared L1 norm over its squared L2 norm.
  float min_norm_ratio;
};

// The magnitudes of a layer's kernels. A kernel is the weights of one filter for one input channel.
class KernelMagnitudes {
 public:
  explicit KernelMagnitudes(const Weights& weights)
      : filter_count_(static_cast<Index>(weights.info.shape[0])),
        tap_count_(static_cast<Index>(weights.info.shape[1] * weights.info.shape[2])),
        channel_count_(static_cast<Index>(weights.info.shape[3])),
        means_(filter_count_ * channel_count_),
        root_mean_squares_(means_.size()),
        small_counts_(tap_count_ * channel_count_),
        negligible_counts_(channel_count_) {
    std::vector<float> filter(small_counts_.size());
    for (Index index = 0; index < filter_count_; ++index) {
      read_weights(weights, index, 1, filter.data());
      add_filter(index, filter);
    }
    has_unused_tap_ |= 2 * std::ranges::max(small_counts_) > filter_count_;
    add_negligible_count(std::ranges::max(negligible_counts_), filter_count_);
  }

  // Integer weights are excluded because their direct sums are often exact.
  [[nodiscard]] bool can_use_winograd() const { return is_in_range_ && !is_integral_ && !has_unused_tap_; }

  StatisticsHeader compute_scales(std::span<float> lower, std::span<float> upper) const {
    std::vector<float> filter_scales = compute_filter_scales();
    std::ranges::fill(lower, std::numeric_limits<float>::max());
    float min_filter_scale = std::numeric_limits<float>::max();
    for (Index filter = 0; filter < filter_count_; ++filter) {
      const float scale = filter_scales[filter];
      // A filter of zeros has no rounding error.
      if (scale == 0) continue;
      min_filter_scale = std::min(min_filter_scale, scale);
      for (Index channel = 0; channel < channel_count_; ++channel) {
        lower[channel] = std::min(lower[channel], means_[(filter * channel_count_) + channel] / scale);
        upper[channel] = std::max(upper[channel], root_mean_squares_[(filter * channel_count_) + channel] / scale);
      }
    }
    const float max_upper = std::ranges::max(upper);
    float ratio_sum = 0;
    for (Index channel = 0; channel < channel_count_; ++channel) {
      upper[channel] = std::max(upper[channel] / max_upper, kMinUpperScale);
      lower[channel] = lower[channel] < kMinUpperScale * max_upper ? 0 : lower[channel] / max_upper;
      ratio_sum += lower[channel] / upper[channel];
    }
    // With one limit on the ratio, the L2 norm under the upper scales also bounds that under the lower scales.
    const float ratio = std::min(kMaxScaleRatio, ratio_sum / static_cast<float>(channel_count_));
    for (Index channel = 0; channel < channel_count_; ++channel) {
      lower[channel] = std::min(lower[channel], ratio * upper[channel]);
    }
    const float input_count = std::log(kMissProbability) / std::log(negligible_fraction_);
    return {.max_filter_scale = std::ranges::max(filter_scales) * max_upper,
            .min_scaled_input = std::max(kMinScaledInput, kMinProduct / (min_filter_scale * max_upper)),
            .min_norm_ratio = ratio * ratio * std::max(kMinSignificantInputs, input_count)};
  }

 private:
  // `weights` is {tap, channel}.
  void add_filter(Index filter, std::span<const float> weights) {
    const auto tap_count = static_cast<float>(tap_count_);
    const std::span means = std::span(means_).subspan(filter * channel_count_, channel_count_);
    const std::span norms = std::span(root_mean_squares_).subspan(filter * channel_count_, channel_count_);
    is_integral_ = is_integral_ && std::ranges::all_of(weights, [](float value) { return value == std::rint(value); });
    for (Index tap = 0; tap < tap_count_; ++tap) {
      for (Index channel = 0; channel < channel_count_; ++channel) {
        means[channel] += std::abs(weights[(tap * channel_count_) + channel]) * (1 / tap_count);
      }
    }
    int negligible_count = 0;
    for (Index tap = 0; tap < tap_count_; ++tap) {
      int small_count = 0;
      for (Index channel = 0; channel < channel_count_; ++channel) {
        // A kernel of zeros has no small weights. Its channel gets a lower scale of 0 instead.
        const float magnitude = std::abs(weights[(tap * channel_count_) + channel]);
        const int is_small = magnitude < kSmallWeight * means[channel] ? 1 : 0;
        const int is_negligible = magnitude < kNegligibleWeight * means[channel] ? 1 : 0;
        const float relative = magnitude / (means[channel] + std::numeric_limits<float>::min());
        norms[channel] += relative * relative;
        small_counts_[(tap * channel_count_) + channel] += is_small;
        negligible_counts_[channel] += is_negligible;
        small_count += is_small;
        negligible_count += is_negligible;
      }
      has_unused_tap_ |= 2 * small_count > channel_count_;
    }
    add_negligible_count(negligible_count, channel_count_);
    for (Index channel = 0; channel < channel_count_; ++channel) {
      is_in_range_ &= means[channel] < kMaxWeight;
      norms[channel] = means[channel] * std::sqrt(std::max(norms[channel] / tap_count, 1.F));
    }
  }

  void add_negligible_count(int count, Index kernel_count) {
    const float fraction = static_cast<float>(count) / static_cast<float>(kernel_count * tap_count_);
    negligible_fraction_ = std::max(negligible_fraction_, fraction);
  }

  // Factors the mean magnitudes into a scale per channel and a scale per filter, and returns the latter. Any positive
  // factors give valid bounds, and these give tight ones.
  [[nodiscard]] std::vector<float> compute_filter_scales() const {
    std::vector<float> channel_scales(channel_count_, kMinUpperScale);
    for (Index filter = 0; filter < filter_count_; ++filter) {
      const float* means = means_.data() + (filter * channel_count_);
      const float sum = std::reduce(means, means + channel_count_, std::numeric_limits<float>::min());
      for (Index channel = 0; channel < channel_count_; ++channel) channel_scales[channel] += means[channel] / sum;
    }
    std::vector<float> filter_scales(filter_count_);
    for (Index filter = 0; filter < filter_count_; ++filter) {
      for (Index channel = 0; channel < channel_count_; ++channel) {
        filter_scales[filter] += means_[(filter * channel_count_) + channel] / channel_scales[channel];
      }
    }
    return filter_scales;
  }

  Index filter_count_;
  Index tap_count_;
  Index channel_count_;
  // {filter, channel}.
  std::vector<float> means_;
  std::vector<float> root_mean_squares_;
  // {tap, channel} and {channel}, summed over the filters.
  std::vector<int> small_counts_;
  std::vector<int> negligible_counts_;
  // The maximum over the filters and over the channels.
  float negligible_fraction_ = kMissProbability;
  // Whether most weights of some tap are small, in one filter or in one channel.
  bool has_unused_tap_ = false;
  bool is_integral_ = true;
  bool is_in_range_ = true;
};

}  // namespace

ErrorEstimator::ErrorEstimator(const WinogradTiling& tiling, Index channel_count,
                               const WinogradMicrokernels& microkernels, const GemmConfig& config)
    : microkernels_(&microkernels),
      tiling_(tiling),
      channel_count_(channel_count),
      pixel_bytes_(kGemmF32.get_bytes(config.pad_to_vectors(channel_count))) {
  // One rounding has a relative variance of 0.18 * 2^-48. The sum over the channels rounds once per channel, at half
  // of its final variance on average, and the three transforms add about eight roundings.
  const double variance = 0.18 * 0x1p-48 * ((0.5 * static_cast<double>(channel_count)) + 8);
  error_scale_ = static_cast<float>(kStandardDeviations * std::sqrt(variance));
  const std::vector<double> column_gains = compute_error_gains(tiling.width);
  for (const double row_gain : compute_error_gains(tiling.height)) {
    for (const double gain : column_gains) pixel_gains_.push_back(static_cast<float>(row_gain * gain));
  }
}

Operand ErrorEstimator::analyze_weights(const Weights& weights, Plan& plan) const {
  const TensorInfo info{.shape = {(kCacheLine + (3 * pixel_bytes_)) / kGemmF32.element_bytes}};
  return plan.constant(info, [weights, count = channel_count_, stride = pixel_bytes_](std::byte* statistics) {
    const KernelMagnitudes magnitudes(weights);
    if (!magnitudes.can_use_winograd()) return;
    const auto get_scales = [&](Index index) {
      return std::span(reinterpret_cast<float*>(statistics + kCacheLine + (index * stride)), count);
    };
    const StatisticsHeader header = magnitudes.compute_scales(get_scales(1), get_scales(2));
    std::memcpy(statistics, &header, sizeof(header));
  });
}

float ErrorEstimator::estimate_error(const std::byte* statistics, const WinogradTile& tile,
                                     const TilePixels& pixels) const {
  StatisticsHeader header{};
  std::memcpy(&header, statistics, sizeof(header));
  if (header.max_filter_scale == 0) return kRejectedTile;

  std::array<PixelNorms, std::tuple_size_v<TilePixels> + kMaxNormBatch> norms;  // NOLINT(*-member-init)
  microkernels_->measure_pixels({.pixels = pixels.data(),
                                 .pixel_count = tiling_.point_count(),
                                 .channel_count = channel_count_,
                                 .lower_scales = get_zero_pixel(statistics) + pixel_bytes_,
                                 .upper_scales = get_zero_pixel(statistics) + (2 * pixel_bytes_),
                                 .min_scaled_input = header.min_scaled_input,
                                 .norms = norms.data()});
  const auto weigh = [](float gain, const PixelNorms& norm) { return gain * norm.squared_l2; };
  const float error = error_scale_ * std::sqrt(std::transform_reduce(pixel_gains_.begin(), pixel_gains_.end(),
                                                                     norms.begin(), 0.F, std::plus(), weigh));
  const float min_l1 = error / kRelativeTolerance;

  // Every comparison with a NaN is false, which rejects the tile.
  bool is_accurate = error * header.max_filter_scale < kMaxAbsoluteError;
  const Index row_stride = tiling_.width.point_count;
  // Each pixel becomes the sum of its column of the window, and then of the window.
  const auto sum_taps = [&](Index first, Index stride, const TileAxis& axis) {
    PixelNorms sum = norms[first];
    for (Index tap = 1; tap < axis.window_size; ++tap) {
      sum.l1 += norms[first + (tap * stride)].l1;
      sum.squared_l2 += norms[first + (tap * stride)].squared_l2;
    }
    return sum;
  };
  for (Index pixel = 0; pixel < tile.y.output_count * row_stride; ++pixel) {
    norms[pixel] = sum_taps(pixel, row_stride, tiling_.height);
  }
  for (Index y = 0; y < tile.y.output_count; ++y) {
    for (Index x = 0; x < tile.x.output_count; ++x) {
      const PixelNorms window = sum_taps((y * row_stride) + x, 1, tiling_.width);
      is_accurate &= window.l1 > min_l1 && window.l1 * window.l1 > header.min_norm_ratio * window.squared_l2;
    }
  }
  return is_accurate ? error * header.max_filter_scale : kRejectedTile;
}

}  // namespace tarn::convolution
