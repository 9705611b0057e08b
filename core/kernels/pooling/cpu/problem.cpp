#include "core/kernels/pooling/cpu/problem.h"

#include <bit>

#include "core/data_type.h"
#include "core/tensor_layout.h"

namespace tarn::pooling {
namespace {

// Above this divisor, a float product cannot distinguish an integer average's tie from nearby values.
constexpr std::int64_t kMaxFloatDivisor = 3000;

std::int64_t get_max_divisor(const PoolingGeometry& geometry) {
  return geometry.divisor != 0 ? geometry.divisor : geometry.max_tap_count();
}

Arithmetic choose_arithmetic(const PoolingProblem& request) {
  const PoolingGeometry& geometry = request.geometry;
  const DataType type = request.input.info.type;
  if (geometry.type == PoolingType::Max) return request.indices ? Arithmetic::MaxWithIndices : Arithmetic::Max;
  if (geometry.type == PoolingType::L2) {
    // With more taps, float rounding could move a 16-bit result by more than 0.05 quantization steps.
    constexpr std::int64_t kMaxQs16Squares = 64;
    return type == DataType::QS16 && geometry.max_tap_count() > kMaxQs16Squares ? Arithmetic::DoubleSum
                                                                                : Arithmetic::SumOfSquares;
  }
  if (is_float(type)) return Arithmetic::Sum;
  // Only an explicit divisor can be this large for so few taps, and ByteSum omits the correction that it needs.
  if (element_size(type) == 1 && geometry.max_tap_count() <= kMaxSumTerms && geometry.divisor > kMaxFloatDivisor &&
      request.input.info.quantization.scale == request.output.info.quantization.scale) {
    return Arithmetic::DoubleSum;
  }
  // The divisor term leaves headroom for the remainder that corrects the rounding.
  const std::int64_t max_sum = geometry.max_tap_count() << (8 * element_size(type));
  return max_sum + (2 * get_max_divisor(geometry)) > INT32_MAX ? Arithmetic::DoubleSum : Arithmetic::Sum;
}

Reciprocal make_reciprocal(std::int64_t divisor) {
  const auto bits = static_cast<std::uint32_t>(std::bit_width(static_cast<std::uint64_t>(divisor - 1)));
  if (divisor == std::int64_t{1} << bits) return {0, bits};
  return {static_cast<std::uint32_t>(ceil_div(std::int64_t{1} << (31 + bits), divisor)), bits - 1};
}

Epilogue make_epilogue(const PoolingProblem& request, Index channels) {
  const TensorInfo& input = request.input.info;
  const TensorInfo& output = request.output.info;
  const Clamp clamp = request.geometry.clamp;
  Epilogue epilogue{};
  epilogue.has_clamp = clamp != Clamp{};
  epilogue.clamp_min = clamp.min;
  epilogue.clamp_max = clamp.max;
  epilogue.rescale = 1;
  epilogue.input_type = epilogue.output_type = input.type;
  epilogue.is_l2 = request.geometry.type == PoolingType::L2;
  if (is_quantized(input.type)) {
    epilogue.clamp_min = static_cast<float>(quantize_value(output, clamp.min));
    epilogue.clamp_max = static_cast<float>(quantize_value(output, clamp.max));
    epilogue.input_zero_point = input.quantization.zero_point;
    epilogue.output_zero_point = output.quantization.zero_point;
    // A larger ratio would saturate in the same way, and this cap keeps float products finite.
    epilogue.rescale = std::min(double{input.quantization.scale} / output.quantization.scale, 1e20);
    epilogue.needs_correction =
        epilogue.rescale == 1 && (input.type == DataType::QS16 || get_max_divisor(request.geometry) > kMaxFloatDivisor);
  }
  if (request.indices) {
    epilogue.plane_size = static_cast<std::uint32_t>(spatial_shape(input).elements());
    epilogue.channel_reciprocal = make_reciprocal(channels);
    epilogue.plane_reciprocal = make_reciprocal(epilogue.plane_size);
    if (input.shape.elements() == epilogue.plane_size * static_cast<std::size_t>(channels)) epilogue.plane_size = 0;
  }
  return epilogue;
}

// Returns whether rounding `sum * ceil(2^15 / divisor) / 2^15` gives the exact mean of any bytes in every window.
bool has_exact_q15_divisors(const CpuProblem& problem) {
  if (problem.geometry.divisor != 0 || problem.max_tap_count() > 64) return false;
  // There may be very many runs, but they have few distinct factors.
  std::array<std::vector<Index>, 3> factors;
  for (std::size_t axis = 0; axis < factors.size(); ++axis) {
    for (const WindowRun& run : problem.axes.at(axis).runs()) {
      if (std::ranges::count(factors.at(axis), run.divisor_factor) == 0) factors.at(axis).push_back(run.divisor_factor);
    }
  }
  for (const Index depth : factors[0]) {
    for (const Index rows : factors[1]) {
      for (const Index columns : factors[2]) {
        const Index divisor = depth * rows * columns;
        if (divisor * (round_up<Index>(1 << 15, divisor) - (1 << 15)) > 64) return false;
      }
    }
  }
  return true;
}

bool is_divisor_uniform(const CpuProblem& problem, const PoolingAxis& axis) {
  if (problem.geometry.type == PoolingType::Max) return true;
  // Unread taps stand for the zero point, so their count matters only if that is nonzero.
  const WindowRun& first = axis.runs().front();
  return std::ranges::all_of(axis.runs(), [&](const WindowRun& run) {
    return (problem.geometry.divisor != 0 || run.divisor_factor == first.divisor_factor) &&
           (problem.epilogue.input_zero_point == 0 || run.taps == first.taps);
  });
}

}  // namespace

std::optional<Extent> get_image_byte_strides(const TensorInfo& info) {
  const Dims strides = get_strides(info);
  const std::int64_t batch = info.shape[0];
  const std::int64_t channels = info.shape[channel_axis(info)];
  const std::int64_t channel_stride = strides[channel_axis(info)];
  const bool is_planar = info.layout == Layout::NCHW;
  if (is_planar && batch > 1 && channels > 1 && strides[0] != channels * channel_stride) return std::nullopt;
  std::array<std::int64_t, 5> sizes{is_planar ? batch * channels : batch, 1, 1, 1, is_planar ? 1 : channels};
  std::array<std::int64_t, 5> element_strides{is_planar && channels > 1 ? channel_stride : strides[0], 0, 0, 0,
                                              channel_stride};
  const Dims plane = spatial_shape(including_border(info));
  std::ranges::copy(plane, sizes.begin() + kChannel - plane.size());
  std::copy_n(strides.begin() + first_spatial_axis(info), plane.size(),
              element_strides.begin() + kChannel - plane.size());

  // A dimension of size 1 gets its dense stride, so that it never makes a contiguity test fail.
  Extent byte_strides{};
  const auto element = static_cast<std::int64_t>(element_size(info.type));
  std::int64_t dense_stride = element;
  for (std::size_t dimension = byte_strides.size(); dimension-- > 0;) {
    const std::int64_t stride = sizes[dimension] == 1 ? dense_stride : element_strides[dimension] * element;
    byte_strides[dimension] = static_cast<Index>(stride);
    dense_stride = stride * sizes[dimension];
  }
  if (byte_strides[kChannel] != element) return std::nullopt;
  return byte_strides;
}

CpuProblem::CpuProblem(const PoolingProblem& request, const Target& target)
    : geometry(request.geometry),
      isa(target.isa),
      features(target.features),
      type(request.input.info.type),
      input_byte_strides(get_image_byte_strides(request.input.info).value()),
      output_byte_strides(get_image_byte_strides(request.output.info).value()),
      arithmetic(choose_arithmetic(request)) {
  const bool is_planar = request.input.info.layout == Layout::NCHW;
  outputs[kImage] = static_cast<Index>(geometry.batch * (is_planar ? geometry.channels : 1));
  outputs[kChannel] = static_cast<Index>(is_planar ? 1 : geometry.channels);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    axes[i] = PoolingAxis(geometry, geometry.axes[i], request.has_identity_border);
    outputs[kDepth + i] = static_cast<Index>(axes[i].output);
  }
  epilogue = make_epilogue(request, channels());
  for (std::size_t i = kDepth; i < kChannel; ++i) has_uniform_divisor[i] = is_divisor_uniform(*this, axis(i));
  if (max_tap_count() > kMaxSumTerms) return;
  const bool fits_int16 = arithmetic == Arithmetic::Sum && element_bytes() == 1 && epilogue.rescale == 1 &&
                          epilogue.input_zero_point == epilogue.output_zero_point && has_exact_q15_divisors(*this);
  small_window_kernels = &get_microkernels(fits_int16 ? Arithmetic::Int16Sum : arithmetic);
}

TapCounts CpuProblem::make_tap_counts(Index read, Index divisor_factor) const {
  return {static_cast<std::int32_t>(read),
          static_cast<std::int32_t>(geometry.divisor != 0 ? geometry.divisor : divisor_factor)};
}

double CpuProblem::estimated_cost() const {
  double inputs = 1;
  double results = 1;
  for (const PoolingAxis& windows : axes) {
    inputs *= static_cast<double>(windows.input);
    results *= static_cast<double>(windows.output);
  }
  return (inputs + results) * static_cast<double>(outputs[kImage]) * static_cast<double>(channels() * element_bytes());
}

const Microkernels& CpuProblem::get_microkernels(Arithmetic requested) const {
  if constexpr (is_compiled(CpuFeature::Fp16)) {
    if (features.contains(CpuFeature::Fp16) && requested == Arithmetic::Max && type == DataType::F16)
      return get_half_max_microkernels<CpuFeature::Fp16>();
  }
  return *dispatch_isa(isa, [&]<Isa kIsa>() {
    return geometry.type == PoolingType::Max ? &get_max_microkernels<kIsa>(requested, type)
                                             : &get_sum_microkernels<kIsa>(requested, type);
  });
}

Index get_plane_pixel_count(const CpuProblem& problem) {
  return static_cast<Index>(problem.axes[0].input * problem.axes[1].input * problem.axes[2].input);
}

TapCounts get_plane_tap_counts(const CpuProblem& problem) {
  Index divisor_factor = 1;
  for (const PoolingAxis& axis : problem.axes) divisor_factor *= axis.runs().front().divisor_factor;
  return problem.make_tap_counts(get_plane_pixel_count(problem), divisor_factor);
}

bool is_strided_global(const CpuProblem& problem) {
  const Extent& byte_strides = problem.input_byte_strides;
  return problem.geometry.is_global() && byte_strides[kHeight] == problem.axis(kWidth).input * byte_strides[kWidth] &&
         byte_strides[kDepth] == problem.axis(kHeight).input * byte_strides[kHeight];
}

}  // namespace tarn::pooling
