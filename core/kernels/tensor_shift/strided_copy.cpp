#include "core/kernels/tensor_shift/strided_copy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "core/kernels/loop_axes.h"

namespace tarn {
namespace {

// Every target's baseline has this vector width. Copies are bound by memory, so wider vectors would gain little.
constexpr Index kVectorBytes = 16;
// From this length, memcpy is fast enough to amortize the call.
constexpr Index kMinMemcpyBytes = 256;

// Chunks of a fixed size compile to single loads and stores. The last chunk overlaps the one before, so there is no
// tail.
template <Index kChunkBytes, bool kIsSingleChunk, bool kAdvancesSource>
[[gnu::always_inline]] inline void copy_chunks(const std::byte* source, std::byte* destination, Index bytes) {
  std::memcpy(destination, source, kChunkBytes);
  if constexpr (!kIsSingleChunk) {
    const Index last = bytes - kChunkBytes;
    if constexpr (kChunkBytes == kVectorBytes) {
      for (Index i = kChunkBytes; i < last; i += kChunkBytes)
        std::memcpy(destination + i, source + (kAdvancesSource ? i : 0), kChunkBytes);
    }
    std::memcpy(destination + last, source + (kAdvancesSource ? last : 0), kChunkBytes);
  }
}

template <Index kChunkBytes, bool kIsSingleChunk>
struct CopyRun {
  static void copy(const std::byte* source, std::byte* destination, Index bytes) {
    copy_chunks<kChunkBytes, kIsSingleChunk, true>(source, destination, bytes);
  }
};

struct CopyLongRun {
  static void copy(const std::byte* source, std::byte* destination, Index bytes) {
    std::memcpy(destination, source, static_cast<std::size_t>(bytes));
  }
};

template <Index kChunkBytes, typename Element>
struct BroadcastRun {
  static void copy(const std::byte* source, std::byte* destination, Index bytes) {
    Element element;
    std::memcpy(&element, source, sizeof(element));
    using Vector [[gnu::vector_size(kVectorBytes)]] = Element;
    const Vector pattern = Vector{} + element;
    copy_chunks<kChunkBytes, false, false>(reinterpret_cast<const std::byte*>(&pattern), destination, bytes);
  }
};

template <typename Run>
void copy_runs(const std::byte* source, std::byte* destination, CopyAxis outer, CopyAxis inner, Index bytes) {
  for (Index i = 0; i < outer.count; ++i) {
    const std::byte* source_start = source + (i * outer.source_stride_bytes);
    std::byte* destination_start = destination + (i * outer.destination_stride_bytes);
#pragma GCC unroll 4
    for (Index j = 0; j < inner.count; ++j) {
      Run::copy(source_start + (j * inner.source_stride_bytes),
                destination_start + (j * inner.destination_stride_bytes), bytes);
    }
  }
}

template <Index kChunkBytes = kVectorBytes>
StridedCopy::CopyKernel select_copy_kernel(Index bytes) {
  if (bytes >= kMinMemcpyBytes) return copy_runs<CopyLongRun>;
  if constexpr (kChunkBytes > 1) {
    if (bytes < kChunkBytes) return select_copy_kernel<kChunkBytes / 2>(bytes);
    if (bytes > kChunkBytes) return copy_runs<CopyRun<kChunkBytes, false>>;
  }
  return copy_runs<CopyRun<kChunkBytes, true>>;
}

template <typename Element, Index kChunkBytes = kVectorBytes>
StridedCopy::CopyKernel select_broadcast_kernel(Index bytes) {
  if constexpr (kChunkBytes > sizeof(Element)) {
    if (bytes < kChunkBytes) return select_broadcast_kernel<Element, kChunkBytes / 2>(bytes);
    return copy_runs<BroadcastRun<kChunkBytes, Element>>;
  } else {
    return select_copy_kernel(bytes);
  }
}

StridedCopy::CopyKernel select_run_kernel(Index bytes, Index element_size, bool is_broadcast) {
  if (!is_broadcast) return select_copy_kernel(bytes);
  if (element_size == 8) return select_broadcast_kernel<std::uint64_t>(bytes);
  return dispatch_element_size(element_size,
                               [&]<typename Element>() { return select_broadcast_kernel<Element>(bytes); });
}

// Returns the merged axes in the destination's memory order, outermost first.
std::vector<CopyAxis> make_copy_axes(const Dims& shape, const Dims& source, const Dims& destination, Index size) {
  std::vector<LoopAxis> loops(shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i) loops[i] = {shape[i], {destination[i] * size, source[i] * size}};
  std::vector<CopyAxis> axes;
  for (const auto& [count, strides_bytes] : merge_loop_axes(loops)) {
    axes.insert(axes.begin(), {static_cast<Index>(count), static_cast<Index>(strides_bytes[1]),
                               static_cast<Index>(strides_bytes[0])});
  }
  return axes;
}

}  // namespace

void copy_plane(const std::byte* source, std::byte* destination, CopyAxis rows, CopyAxis columns, Index element_size) {
  if (columns.destination_stride_bytes == element_size &&
      (columns.source_stride_bytes == element_size || columns.source_stride_bytes == 0)) {
    const Index bytes = columns.count * element_size;
    select_run_kernel(bytes, element_size, columns.source_stride_bytes == 0)(source, destination, {}, rows, bytes);
  } else {
    if (rows.count > columns.count) std::swap(rows, columns);
    select_copy_kernel(element_size)(source, destination, rows, columns, element_size);
  }
}

StridedCopy::StridedCopy(const Dims& shape, const Dims& source_strides, const Dims& destination_strides,
                         std::size_t element_size, Isa isa)
    : element_bytes_(static_cast<Index>(element_size)), run_bytes_(element_bytes_) {
  std::vector<CopyAxis> axes = make_copy_axes(shape, source_strides, destination_strides, element_bytes_);
  Index element_count = 1;
  if (!axes.empty() && axes.back().destination_stride_bytes == element_bytes_ && !select_transpose(axes, isa)) {
    const CopyAxis last = axes.back();
    if (last.source_stride_bytes == element_bytes_ || last.source_stride_bytes == 0) {
      element_count = last.count;
      run_bytes_ *= element_count;
      is_broadcast_ = last.source_stride_bytes == 0;
      axes.pop_back();
    }
  }
  while (axes.size() < 2) axes.insert(axes.begin(), CopyAxis{});

  rank_ = axes.size();
  std::ranges::copy(axes, axes_.begin());
  for (std::size_t axis = rank_; axis-- > 0;) {
    subtensor_sizes_[axis] = element_count;
    element_count *= axes_[axis].count;
  }
  copy_kernel_ = select_run_kernel(run_bytes_, element_bytes_, is_broadcast_);
}

// The last axis is contiguous in the destination. If another is contiguous in the source, the two become innermost.
bool StridedCopy::select_transpose(std::vector<CopyAxis>& axes, Isa isa) {
  const auto source_inner = std::find_if(
      axes.begin(), axes.end() - 1, [&](const CopyAxis& axis) { return axis.source_stride_bytes == element_bytes_; });
  if (source_inner == axes.end() - 1) return false;
  const CopyAxis last = axes.back();
  // The narrow kernels have no variant for 8-byte elements.
  const Index max_narrow_size = element_bytes_ == 8 ? 0 : 4;
  const bool interleaves =
      last.count <= max_narrow_size && source_inner->destination_stride_bytes == last.count * element_bytes_;
  const bool deinterleaves =
      source_inner->count <= max_narrow_size && last.source_stride_bytes == source_inner->count * element_bytes_;
  if (last.source_stride_bytes == 0 && !interleaves) return false;
  is_narrow_ = interleaves || deinterleaves;
  // The narrow axis is innermost, so that work ranges do not split it.
  std::rotate(source_inner, source_inner + 1, deinterleaves && !interleaves ? axes.end() : axes.end() - 1);
  transpose_ = dispatch_isa(isa, [&]<Isa kIsa>() {
    return is_narrow_ ? select_narrow_transpose_kernel<kIsa>(element_bytes_, axes.back().count, interleaves)
                      : select_transpose_kernel<kIsa>(element_bytes_);
  });
  return true;
}

bool StridedCopy::is_destination_contiguous() const {
  for (std::size_t axis = 0; axis < rank_; ++axis) {
    if (axes_[axis].count > 1 && axes_[axis].destination_stride_bytes != subtensor_sizes_[axis] * element_bytes_)
      return false;
  }
  return true;
}

void StridedCopy::copy_range(std::size_t axis, const std::byte* source, std::byte* destination, Index begin,
                             Index end) const {
  if (axis == rank_) {
    const Index offset_bytes = begin * element_bytes_;
    const Index bytes = (end - begin) * element_bytes_;
    select_run_kernel(bytes, element_bytes_, is_broadcast_)(source + (is_broadcast_ ? 0 : offset_bytes),
                                                            destination + offset_bytes, {}, {}, bytes);
    return;
  }
  // There are at most three iterations: a partial subtensor, complete subtensors, and another partial one.
  const Index element_count = subtensor_sizes_[axis];
  while (begin < end) {
    const Index index = begin / element_count;
    const Index inner_index = begin % element_count;
    const std::byte* source_start = source + (index * axes_[axis].source_stride_bytes);
    std::byte* destination_start = destination + (index * axes_[axis].destination_stride_bytes);
    if (const Index subtensor_count = (end - begin) / element_count; inner_index == 0 && subtensor_count > 0) {
      copy_subtensors(axis, source_start, destination_start, subtensor_count);
      begin += subtensor_count * element_count;
    } else {
      const Index count = std::min(element_count - inner_index, end - begin);
      copy_range(axis + 1, source_start, destination_start, inner_index, inner_index + count);
      begin += count;
    }
  }
}

// The source is contiguous along one axis, and the destination along the other. The axes are passed by reference
// because copying them causes store-forwarding stalls, which dominate a call for a few vectors.
void StridedCopy::copy_transposed(const std::byte* source, std::byte* destination, const CopyAxis& outer,
                                  const CopyAxis& inner) const {
  constexpr Index kMinSideBytes = 16;
  if (is_narrow_ || std::min(outer.count, inner.count) * element_bytes_ >= kMinSideBytes) {
    const bool is_inner_contiguous = inner.destination_stride_bytes == element_bytes_;
    const CopyAxis& rows = is_inner_contiguous ? inner : outer;
    const CopyAxis& columns = is_inner_contiguous ? outer : inner;
    transpose_(
        {source, destination, rows.count, columns.count, rows.source_stride_bytes, columns.destination_stride_bytes});
    return;
  }
  // The matrix is too narrow for vectors. The long axis is innermost, and is blocked to keep the strided side cached.
  constexpr Index kBlockSize = 1024;
  const auto [short_axis, long_axis] = outer.count < inner.count ? std::pair(outer, inner) : std::pair(inner, outer);
  for (Index i = 0; i < long_axis.count; i += kBlockSize) {
    copy_kernel_(
        source + (i * long_axis.source_stride_bytes), destination + (i * long_axis.destination_stride_bytes),
        short_axis,
        {std::min(long_axis.count - i, kBlockSize), long_axis.source_stride_bytes, long_axis.destination_stride_bytes},
        element_bytes_);
  }
}

void StridedCopy::copy_subtensors(std::size_t axis, const std::byte* source, std::byte* destination,
                                  Index count) const {
  const CopyAxis loop{count, axes_[axis].source_stride_bytes, axes_[axis].destination_stride_bytes};
  if (axis + 1 == rank_) {
    copy_kernel_(source, destination, {}, loop, run_bytes_);
  } else if (axis + 2 == rank_ && transpose_ != nullptr) {
    copy_transposed(source, destination, loop, axes_[axis + 1]);
  } else if (axis + 3 == rank_ && transpose_ != nullptr) {
    for (Index i = 0; i < count; ++i) {
      copy_transposed(source + (i * loop.source_stride_bytes), destination + (i * loop.destination_stride_bytes),
                      axes_[axis + 1], axes_[axis + 2]);
    }
  } else if (axis + 2 == rank_) {
    copy_kernel_(source, destination, loop, axes_[axis + 1], run_bytes_);
  } else {
    for (Index i = 0; i < count; ++i) {
      copy_subtensors(axis + 1, source + (i * loop.source_stride_bytes),
                      destination + (i * loop.destination_stride_bytes), axes_[axis + 1].count);
    }
  }
}

}  // namespace tarn
