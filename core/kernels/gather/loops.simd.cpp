#include "core/kernels/gather/loops.h"

#include "core/simd/math.h"

namespace tarn {
namespace {

using simd::Floats;
using simd::Ints;
using simd::splat;

constexpr Index kLanes = simd::kLanes<float>;

template <typename Element>
using ElementBits = std::conditional_t<sizeof(Element) == 2, std::uint16_t, std::uint32_t>;

TARN_INLINE AxisTap load_tap(const GatherArguments& arguments, Index row, Index column) {
  return simd::load_unaligned<AxisTap>(arguments.taps + (row * arguments.tap_row_stride) +
                                       (column * arguments.tap_column_stride));
}

// The usual a + w * (b - a) can overflow, and gives NaN for two equal infinities.
TARN_INLINE Floats interpolate(Floats a, Floats b, Floats weight) {
  return simd::multiply_add(b, weight, simd::multiply(a, simd::subtract(splat(1.F), weight)));
}

TARN_INLINE Floats interpolate_nonzero(Floats a, Floats b, Floats weight) {
  return simd::select(simd::less(Ints{}, simd::as<Ints>(weight)), interpolate(a, b, weight), a);
}

TARN_INLINE void copy_row(const std::byte* input, std::byte* output, Index bytes) {
  using Bytes = simd::Vec<std::uint8_t>;
  for (; bytes > simd::kBytes; bytes -= simd::kBytes, input += simd::kBytes, output += simd::kBytes) {
    simd::store(output, simd::load<Bytes>(input));
  }
  simd::store(output, simd::load<Bytes>(input, bytes), bytes);
}

template <typename Element, bool kInterpolates>
void gather_rows(const GatherArguments& caller_arguments) {
  const GatherArguments arguments = caller_arguments;
  for (Index row = 0; row < arguments.row_count; ++row) {
    const AxisTap tap = load_tap(arguments, row, 0);
    const std::byte* input = arguments.input + (row * arguments.input_row_stride) + (tap.index * arguments.axis_stride);
    std::byte* output = arguments.output + (row * arguments.output_row_stride);
    if (!kInterpolates || tap.weight == 0) {
      copy_row(input, output, arguments.column_count * arguments.output_column_stride);
    } else if constexpr (kInterpolates) {
      const auto interpolate_vector = [&](Index column, auto count) TARN_INLINED {
        const std::byte* source = input + (column * Index{sizeof(Element)});
        const Floats value =
            interpolate(simd::load_as<float, Element>(source, count),
                        simd::load_as<float, Element>(source + arguments.axis_stride, count), splat(tap.weight));
        simd::store_as<Element>(output + (column * Index{sizeof(Element)}), value, count);
      };
      Index column = 0;
      for (; column + kLanes <= arguments.column_count; column += kLanes) interpolate_vector(column, simd::All{});
      if (column < arguments.column_count) interpolate_vector(column, arguments.column_count - column);
    }
  }
}

template <typename Bits>
void gather_elements(const GatherArguments& caller_arguments) {
  const GatherArguments arguments = caller_arguments;
  for (Index row = 0; row < arguments.row_count; ++row) {
    const std::byte* input = arguments.input + (row * arguments.input_row_stride);
    std::byte* output = arguments.output + (row * arguments.output_row_stride);
#pragma GCC unroll 4
    for (Index column = 0; column < arguments.column_count;
         ++column, input += arguments.input_column_stride, output += arguments.output_column_stride) {
      simd::store_unaligned(
          output, simd::load_unaligned<Bits>(input + (load_tap(arguments, row, column).index * arguments.axis_stride)));
    }
  }
}

// Computes up to one vector of a row with scalar loads and stores. Returns the number of outputs.
template <typename Element>
TARN_INLINE Index interpolate_strided(const GatherArguments& arguments, Index row, Index first) {
  const Index count = simd::min(arguments.column_count - first, kLanes);
  using Bits = ElementBits<Element>;
  simd::Pack<simd::Pack<Bits, kLanes>, 2> neighbors{};
  Floats weights{};
  const auto get_bytes = [&](Index neighbor)
                             TARN_INLINED { return reinterpret_cast<std::byte*>(&neighbors[neighbor]); };
  for (Index lane = 0; lane < count; ++lane) {
    const AxisTap tap = load_tap(arguments, row, first + lane);
    const std::byte* input = arguments.input + (row * arguments.input_row_stride) +
                             ((first + lane) * arguments.input_column_stride) + (tap.index * arguments.axis_stride);
    neighbors[0][lane] = simd::load_unaligned<Bits>(input);
    neighbors[1][lane] = simd::load_unaligned<Bits>(input + (tap.weight == 0 ? 0 : arguments.axis_stride));
    weights[lane] = tap.weight;
  }
  const Floats value = interpolate_nonzero(simd::load_as<float, Element>(get_bytes(0), simd::All{}),
                                           simd::load_as<float, Element>(get_bytes(1), simd::All{}), weights);
  simd::store_as<Element>(get_bytes(0), value, simd::All{});
  for (Index lane = 0; lane < count; ++lane) {
    simd::store_unaligned(
        arguments.output + (row * arguments.output_row_stride) + ((first + lane) * arguments.output_column_stride),
        neighbors[0][lane]);
  }
  return count;
}

TARN_INLINE simd::Vec<std::uint8_t> make_shuffle_indices(Ints lanes) {
  constexpr auto kPackIndices = [](int lane) {
    int packed = 0;
    for (int byte = 0; byte < 4; ++byte) packed |= simd::get_shuffle_index<4>(lane, byte) << (8 * byte);
    return packed;
  };
  constexpr int kFirst = kPackIndices(0);
  constexpr int kLaneIncrement = kPackIndices(1) - kFirst;
  return simd::as<simd::Vec<std::uint8_t>>((lanes * kLaneIncrement) + kFirst);
}

// Computes the outputs from `first` whose taps lie within two vectors of a row that runs along the gathered axis, and
// returns their number. The rest of the output vector is overwritten with unspecified values.
template <typename Element>
TARN_INLINE Index interpolate_window(const GatherArguments& arguments, Index first_row, Index end_row, Index first) {
  constexpr Index kElementBytes = sizeof(Element);
  const Index count = simd::min(arguments.column_count - first, kLanes);
  const std::int32_t start = load_tap(arguments, 0, first).index;
  const auto get_extent = [&](Index tap_count)
                              TARN_INLINED { return load_tap(arguments, 0, first + tap_count - 1).index - start + 2; };
  Index output_count = count;
  while (get_extent(output_count) > 2 * kLanes) --output_count;
  const Index remaining = arguments.axis_size - start;
  const bool needs_two_vectors = simd::min<Index>(get_extent(output_count), remaining) > kLanes;
  const std::byte* taps = arguments.taps + (first * arguments.tap_column_stride);
  const auto low = simd::load<Ints>(taps, simd::min(2 * count, kLanes));
  const Ints high = 2 * count > kLanes ? simd::load<Ints>(taps + sizeof(Ints), (2 * count) - kLanes) : Ints{};
  const Ints lanes =
      simd::min(simd::max(simd::even_lanes(low, high) - start, Ints{}), splat<std::int32_t>((2 * kLanes) - 2));
  const auto weights = simd::as<Floats>(simd::odd_lanes(low, high));
  const auto indices = make_shuffle_indices(lanes);
  const auto next_indices = make_shuffle_indices(lanes + 1);
  for (Index row = first_row; row < end_row; ++row) {
    const std::byte* input = arguments.input + (row * arguments.input_row_stride) + (start * kElementBytes);
    simd::Pack<Floats, 2> window{simd::load_as<float, Element>(input, simd::min(remaining, kLanes))};
    if (needs_two_vectors)
      window[1] =
          simd::load_as<float, Element>(input + (kLanes * kElementBytes), simd::min(remaining - kLanes, kLanes));
    const simd::LookupTable<Floats, 2> table(window);
    simd::store_as<Element>(arguments.output + (row * arguments.output_row_stride) + (first * kElementBytes),
                            interpolate_nonzero(table.pick<false>(indices), table.pick<false>(next_indices), weights),
                            count);
  }
  return output_count;
}

template <typename Element>
void interpolate_elements(const GatherArguments& caller_arguments) {
  constexpr Index kRowsPerBlock = 16;
  const GatherArguments arguments = caller_arguments;
  const bool use_windows = arguments.tap_column_stride == sizeof(AxisTap) && arguments.tap_row_stride == 0 &&
                           arguments.axis_stride == sizeof(Element) &&
                           arguments.output_column_stride == sizeof(Element);
  for (Index row = 0; row < arguments.row_count; row += use_windows ? kRowsPerBlock : 1) {
    const Index end_row = simd::min(row + kRowsPerBlock, arguments.row_count);
    for (Index first = 0; first < arguments.column_count;) {
      first += use_windows ? interpolate_window<Element>(arguments, row, end_row, first)
                           : interpolate_strided<Element>(arguments, row, first);
    }
  }
}

}  // namespace

template <>
GatherMicrokernel select_gather_microkernel<simd::kIsa>(Index element_bytes, bool has_row_taps, bool interpolates) {
  if (interpolates && element_bytes == 2) return has_row_taps ? gather_rows<Half, true> : interpolate_elements<Half>;
  if (interpolates) return has_row_taps ? gather_rows<float, true> : interpolate_elements<float>;
  if (has_row_taps) return gather_rows<void, false>;
  if (element_bytes == 1) return gather_elements<std::uint8_t>;
  if (element_bytes == 2) return gather_elements<std::uint16_t>;
  return element_bytes == 4 ? gather_elements<std::uint32_t> : gather_elements<std::uint64_t>;
}

}  // namespace tarn
