#include "core/kernels/transpose/transpose.h"

#include "core/simd/simd.h"

namespace tarn {
namespace {

using simd::Pack;
using simd::Vector;

// Shuffles are cheap within 16 bytes, so wider registers hold several square tiles of that size, stacked vertically.
template <typename T>
constexpr Index kTileSize = 16 / sizeof(T);

template <typename T, Index kTileCount>
TARN_INLINE Vector<T, kTileCount * kTileSize<T>> load_tile_rows(const std::byte* row, Index stride_bytes) {
  if constexpr (kTileCount == 1) {
    return simd::load<Vector<T, kTileSize<T>>>(row);
  } else {
    return simd::join(
        load_tile_rows<T, kTileCount / 2>(row, stride_bytes),
        load_tile_rows<T, kTileCount / 2>(row + (kTileCount / 2 * kTileSize<T> * stride_bytes), stride_bytes));
  }
}

template <Index kHalf, typename V>
TARN_INLINE V interleave(V a, V b) {
  return simd::shuffle(a, b, [](Index lane) {
    constexpr Index kCount = kTileSize<simd::LaneOf<V>>;
    return (lane / kCount * kCount) + (kHalf * kCount / 2) + (lane % kCount / 2) + (lane % 2 * simd::kLanesIn<V>);
  });
}

template <typename T, Index kTileCount>
TARN_INLINE void transpose_block(const std::byte* source, Index source_stride_bytes, std::byte* destination,
                                 Index stride_bytes) {
  constexpr Index kCount = kTileSize<T>;
  Pack<Vector<T, kTileCount * kCount>, kCount> rows;
  TARN_UNROLL
  for (Index i = 0; i < kCount; ++i)
    rows[i] = load_tile_rows<T, kTileCount>(source + (i * source_stride_bytes), source_stride_bytes);
  TARN_UNROLL
  for (Index round = 1; round < kCount; round *= 2) {
    const auto previous = rows;
    TARN_UNROLL
    for (Index i = 0; i < kCount / 2; ++i) {
      rows[2 * i] = interleave<0>(previous[i], previous[i + (kCount / 2)]);
      rows[(2 * i) + 1] = interleave<1>(previous[i], previous[i + (kCount / 2)]);
    }
  }
  TARN_UNROLL
  for (Index i = 0; i < kCount; ++i) simd::store(destination + (i * stride_bytes), rows[i]);
}

template <typename T, Index kTileCount>
void transpose(const TransposeArguments& caller_arguments) {
  // A local copy cannot alias the destination, so it stays in registers.
  const TransposeArguments arguments = caller_arguments;
  constexpr Index kElementBytes = sizeof(T);
  constexpr Index kRows = kTileCount == 0 ? 1 : kTileCount * kTileSize<T>;
  constexpr Index kColumns = kTileCount == 0 ? 1 : kTileSize<T>;
  if constexpr (kTileCount > 0) {
    if (arguments.rows < kRows || arguments.columns < kColumns)
      return transpose<T, kTileCount == 1 ? 0 : 1>(caller_arguments);
  }
  // The last block of each axis overlaps the previous one, so there is no tail.
  for (Index next_row = 0; next_row < arguments.rows; next_row += kRows) {
    const Index row = simd::min(next_row, arguments.rows - kRows);
    for (Index next_column = 0; next_column < arguments.columns; next_column += kColumns) {
      const Index column = simd::min(next_column, arguments.columns - kColumns);
      const std::byte* source = arguments.source + (row * arguments.source_stride_bytes) + (column * kElementBytes);
      std::byte* destination =
          arguments.destination + (column * arguments.destination_stride_bytes) + (row * kElementBytes);
      if constexpr (kTileCount == 0) {
        simd::store_unaligned(destination, simd::load_unaligned<T>(source));
      } else {
        transpose_block<T, kTileCount>(source, arguments.source_stride_bytes, destination,
                                       arguments.destination_stride_bytes);
      }
    }
  }
}

// Returns the lane of kCount concatenated input vectors that becomes `lane` of the concatenated outputs.
template <Index kCount, Index kLanes, bool kInterleaves>
constexpr Index get_source_lane(Index lane) {
  return kInterleaves ? (lane % kCount * kLanes) + (lane / kCount) : (lane % kLanes * kCount) + (lane / kLanes);
}

// Returns output vector kOutput. Only the lanes that come from input vectors 0 to kLast are valid.
template <Index kOutput, Index kLast, bool kInterleaves, typename V, Index kCount>
TARN_INLINE V shuffle_vectors(const Pack<V, kCount>& vectors) {
  if constexpr (kLast == 0) {
    return vectors[0];
  } else {
    return simd::shuffle(shuffle_vectors<kOutput, kLast - 1, kInterleaves>(vectors), vectors[kLast], [](Index lane) {
      constexpr Index kLanes = simd::kLanesIn<V>;
      const Index source_lane = get_source_lane<kCount, kLanes, kInterleaves>((kOutput * kLanes) + lane);
      if (source_lane / kLanes == kLast) return kLanes + (source_lane % kLanes);
      return kLast == 1 ? source_lane % kLanes : lane;
    });
  }
}

template <typename T, Index kCount, bool kInterleaves, Index kLanes>
void transpose_narrow(const TransposeArguments& arguments) {
  using V = Vector<T, kLanes>;
  const Index length = kInterleaves ? arguments.columns : arguments.rows;
  if (length < kLanes) {
    if constexpr (kLanes > kTileSize<T>) return transpose_narrow<T, kCount, kInterleaves, kTileSize<T>>(arguments);
    return transpose<T, 0>(arguments);
  }
  const Index source_stride_bytes = kInterleaves ? arguments.source_stride_bytes : Index{sizeof(V)};
  const Index destination_stride_bytes = kInterleaves ? Index{sizeof(V)} : arguments.destination_stride_bytes;
  // The fields are read individually because a wide copy causes a store-forwarding stall, and rows are often short.
  const std::byte* first_source = arguments.source;
  std::byte* first_destination = arguments.destination;
  for (Index next = 0; next < length; next += kLanes) {
    const Index offset_bytes = simd::min(next, length - kLanes) * Index{sizeof(T)};
    const std::byte* source = first_source + (kInterleaves ? offset_bytes : kCount * offset_bytes);
    std::byte* destination = first_destination + (kInterleaves ? kCount * offset_bytes : offset_bytes);
    Pack<V, kCount> vectors;
    TARN_UNROLL
    for (Index i = 0; i < kCount; ++i) vectors[i] = simd::load<V>(source + (i * source_stride_bytes));
    [&]<Index... kOutput>(std::integer_sequence<Index, kOutput...>) TARN_INLINED {
      (simd::store(destination + (kOutput * destination_stride_bytes),
                   shuffle_vectors<kOutput, kCount - 1, kInterleaves>(vectors)),
       ...);
    }(std::make_integer_sequence<Index, kCount>());
  }
}

template <typename T, Index kCount = 4>
TransposeKernel select_narrow_kernel(Index narrow_size, bool interleaves) {
  // Without a byte shuffle, which x86's baseline lacks, the compiler would move lane by lane anyway.
  if constexpr (simd::kIsa == Isa::Portable && sizeof(T) < 4) {
    return transpose<T, 0>;
  } else {
    if constexpr (kCount > 2) {
      if (narrow_size < kCount) return select_narrow_kernel<T, kCount - 1>(narrow_size, interleaves);
    }
    return interleaves ? transpose_narrow<T, kCount, true, simd::kLanes<T>>
                       : transpose_narrow<T, kCount, false, simd::kLanes<T>>;
  }
}

}  // namespace

template <>
TransposeKernel select_narrow_transpose_kernel<simd::kIsa>(Index element_bytes, Index narrow_size, bool interleaves) {
  if (element_bytes == 1) return select_narrow_kernel<std::uint8_t>(narrow_size, interleaves);
  return element_bytes == 2 ? select_narrow_kernel<std::uint16_t>(narrow_size, interleaves)
                            : select_narrow_kernel<std::uint32_t>(narrow_size, interleaves);
}

template <>
TransposeKernel select_transpose_kernel<simd::kIsa>(Index element_bytes) {
  constexpr Index kTileCount = simd::kBytes / 16;
  if (element_bytes == 1) return transpose<std::uint8_t, kTileCount>;
  if (element_bytes == 2) return transpose<std::uint16_t, kTileCount>;
  return element_bytes == 4 ? transpose<std::uint32_t, kTileCount> : transpose<std::uint64_t, kTileCount>;
}

}  // namespace tarn
