#include "core/kernels/pooling/cpu/passes.h"

namespace tarn::pooling {
namespace {

template <typename Arguments>
Microkernel<Arguments> select_stage(const Stages<Arguments>& stages, const BoxView& src, const BoxView& dst) {
  if (src.partials) return dst.partials ? stages.partials_to_partials : stages.partials_to_output;
  return dst.partials ? stages.input_to_partials : stages.input_to_output;
}

// Runs the microkernel over all of `dst`, with `replacement` as the loop along `dimension`.
template <typename Arguments>
void run_over_view(Microkernel<Arguments> microkernel, const Invariants& invariants, Arguments& args,
                   const BoxView& src, const BoxView& dst, std::size_t dimension, const Loop& replacement) {
  LoopNest nest;
  for (std::size_t i = kImage; i < kChannel; ++i)
    nest.add(i == dimension ? replacement : Loop{dst.size[i], src.byte_strides[i], dst.byte_strides[i]});
  args.lines.lanes = dst.size[kChannel];
  nest.coalesce_lines(args.lines, src.byte_strides[kChannel], dst.byte_strides[kChannel]);
  args.lines.inner = nest.pop_innermost();
  args.lines.outer = nest.pop_innermost();
  nest.run(args.lines, [&] { microkernel(invariants, args); });
}

std::int64_t count_scan_classes(const PoolingAxis& axis) {
  return axis.dilation / std::gcd(axis.stride, axis.dilation);
}

BoxView slice_view(BoxView view, std::size_t dimension, Index first, Index count) {
  view.data += first * view.byte_strides[dimension];
  view.size[dimension] = count;
  return view;
}

}  // namespace

BoxView BoxView::dense(std::byte* data, const Extent& size, Index element_bytes, bool partials) {
  BoxView view{data, size, {}, partials};
  for (std::size_t i = size.size(); i-- > 0; element_bytes *= size[i]) view.byte_strides[i] = element_bytes;
  return view;
}

bool TilePasses::uses_scan(const PoolingAxis& axis) {
  return !axis.adaptive && axis.size > 5 * get_scan_stride(axis) && axis.output > 4 * count_scan_classes(axis);
}

void TilePasses::for_each_divisor_region(std::size_t skipped_dimension, const BoxView& src, const BoxView& dst,
                                         const auto& visit) const {
  const auto split = [&](std::size_t dimension, const BoxView& src_part, const BoxView& dst_part, TapCounts tap_counts,
                         const auto& next) {
    const PoolingAxis& axis = problem.axis(dimension);
    const auto multiply_counts = [&](const WindowRun& run) {
      return TapCounts{static_cast<std::int32_t>(tap_counts.read * run.taps),
                       static_cast<std::int32_t>(tap_counts.divisor * run.divisor_factor)};
    };
    if (dimension == skipped_dimension) return next(src_part, dst_part, tap_counts);
    if (problem.has_uniform_divisor[dimension]) return next(src_part, dst_part, multiply_counts(axis.runs().front()));
    axis.for_each_run(tile[dimension], [&](const WindowRun& run) {
      const Index first = run.output - tile[dimension].begin;
      next(slice_view(src_part, dimension, first, run.outputs), slice_view(dst_part, dimension, first, run.outputs),
           multiply_counts(run));
    });
  };
  split(kDepth, src, dst, {}, [&](const auto&... slices) {
    split(kHeight, slices..., [&](const auto&... rows) { split(kWidth, rows..., visit); });
  });
}

void TilePasses::reduce(std::size_t dimension, const BoxView& src, const BoxView& dst) const {
  const bool is_scan =
      uses_scan(problem.axis(dimension)) && (dst.partials || (src.partials && problem.has_uniform_divisor[dimension]));
  const auto reduce_part = [&](const BoxView& src_part, const BoxView& dst_part, TapCounts other_taps) {
    is_scan ? scan(dimension, src_part, dst_part, other_taps) : reduce_runs(dimension, src_part, dst_part, other_taps);
  };
  dst.partials ? reduce_part(src, dst, {}) : for_each_divisor_region(dimension, src, dst, reduce_part);
}

void TilePasses::finish(const BoxView& src, const BoxView& dst) const {
  const Microkernel<BoxReduction> microkernel = select_stage(kernels.reduce, src, dst);
  const auto finish_part = [&](const BoxView& src_part, const BoxView& dst_part, TapCounts tap_counts) {
    BoxReduction args{.lines = {src_part.data, dst_part.data},
                      .tap_counts = problem.make_tap_counts(tap_counts.read, tap_counts.divisor)};
    run_over_view(microkernel, invariants, args, src_part, dst_part, kChannel, {});
  };
  for_each_divisor_region(kChannel, src, dst, finish_part);
}

void TilePasses::reduce_runs(std::size_t dimension, const BoxView& src, const BoxView& dst,
                             TapCounts other_taps) const {
  const PoolingAxis& axis = problem.axis(dimension);
  const Range outputs = tile[dimension];
  const Index stride_bytes = src.byte_strides[dimension];
  axis.for_each_run(outputs, [&](const WindowRun& run) {
    BoxReduction args{
        .lines = {src.data + ((run.first - input_ranges[dimension].begin) * stride_bytes),
                  dst.data + ((run.output - outputs.begin) * dst.byte_strides[dimension])},
        .columns = {run.taps, run.taps == 1 ? 0 : static_cast<Index>(axis.dilation) * stride_bytes},
        .tap_counts = problem.make_tap_counts(other_taps.read * run.taps, other_taps.divisor * run.divisor_factor)};
    run_over_view(select_stage(kernels.reduce, src, dst), invariants, args, src, dst, dimension,
                  {run.outputs, run.outputs == 1 ? 0 : run.stride * stride_bytes, dst.byte_strides[dimension]});
  });
}

void TilePasses::scan(std::size_t dimension, const BoxView& src, const BoxView& dst, TapCounts other_taps) const {
  const PoolingAxis& axis = problem.axis(dimension);
  const Range outputs = tile[dimension];
  const WindowRun& first_run = axis.runs().front();
  const auto classes = static_cast<Index>(count_scan_classes(axis));
  const auto dilation = static_cast<Index>(axis.dilation);
  for (Index first = 0; first < std::min(classes, outputs.size()); ++first) {
    const Index start =
        static_cast<Index>(((outputs.begin + first) * axis.stride) - axis.pad_begin) - input_ranges[dimension].begin;
    const Index pad = std::max<Index>(0, ceil_div(-start, dilation));
    const Index first_tap = start + (pad * dilation);
    Scan args{.lines = {src.data + (first_tap * src.byte_strides[dimension]),
                        dst.data + (first * dst.byte_strides[dimension])},
              .outputs = {ceil_div(outputs.size() - first, classes),
                          std::min(dilation, src.size[dimension]) * src.byte_strides[dimension],
                          std::min(classes, outputs.size()) * dst.byte_strides[dimension]},
              .inputs = ceil_div(input_ranges[dimension].size() - first_tap, dilation),
              .size = static_cast<Index>(axis.size),
              .stride = static_cast<Index>(get_scan_stride(axis)),
              .pad = pad,
              .tap_counts = problem.make_tap_counts(other_taps.read * first_run.taps,
                                                    other_taps.divisor * first_run.divisor_factor),
              .scratch = scan_scratch};
    run_over_view(select_stage(kernels.scan, src, dst), invariants, args, src, dst, dimension, {});
  }
}

}  // namespace tarn::pooling
