#pragma once

#include "core/kernels/pooling/cpu/problem.h"

namespace tarn::pooling {

using Tile = std::array<Range, 5>;

// Returns the size of nearly equal parts of `size`, from 1 to `max_size`.
inline Index get_balanced_size(Index size, Index max_size) {
  return ceil_div(size, ceil_div(size, std::max<Index>(1, max_size)));
}

// Divides the output into equal tiles, which are a kernel's work items. The division depends only on the shape.
class Tiling {
 public:
  Tiling() = default;
  Tiling(const Extent& outputs, const Extent& tile) : outputs_(outputs), tile_(tile) {
    for (std::size_t i = 0; i < tile.size(); ++i) counts_[i] = ceil_div(outputs[i], tile[i]);
  }

  [[nodiscard]] WorkRange get_work_range(const CpuProblem& problem) const {
    WorkRange range{.item_count = 1, .estimated_cost = problem.estimated_cost()};
    // Tiles are contiguous and evenly spaced in memory if only the outermost dimension is divided.
    Index bytes = problem.element_bytes();
    bool is_contiguous_order = true;
    for (std::size_t i = tile_.size(); i-- > 0;) {
      is_contiguous_order =
          is_contiguous_order && (outputs_[i] == 1 || (problem.output_byte_strides[i] == bytes * range.item_count &&
                                                       (range.item_count == 1 || tile_[i] == 1)));
      bytes *= tile_[i];
      range.item_count *= counts_[i];
    }
    if (is_contiguous_order) range.item_bytes = bytes;
    return range;
  }

  void for_each_tile(Index begin, Index end, const auto& visit) const {
    Extent index{};
    for (Index i = kChannel, remainder = begin; remainder != 0; remainder /= counts_[i], --i)
      index[i] = remainder % counts_[i];
    for (Index item = begin; item < end; ++item) {
      Tile tile;
      for (std::size_t i = 0; i < tile.size(); ++i) {
        tile[i] = {index[i] * tile_[i], std::min((index[i] + 1) * tile_[i], outputs_[i])};
      }
      visit(tile);
      for (std::size_t i = tile.size(); i-- > 0; index[i] = 0) {
        if (++index[i] < counts_[i]) break;
      }
    }
  }

 private:
  Extent outputs_{};
  Extent tile_{};
  Extent counts_{};
};

// The loops around a microkernel's lines, outermost first. The microkernel runs two, and this class the rest.
class LoopNest {
 public:
  void add(const Loop& loop) {
    if (loop.count == 1) return;
    if (Loop* outer = depth_ == 0 ? nullptr : &loops_[depth_ - 1];
        outer != nullptr && outer->src_stride_bytes == loop.count * loop.src_stride_bytes &&
        outer->dst_stride_bytes == loop.count * loop.dst_stride_bytes) {
      *outer = {outer->count * loop.count, loop.src_stride_bytes, loop.dst_stride_bytes};
    } else {
      loops_[depth_++] = loop;
    }
  }

  // Merges the innermost loop into the lines if they are contiguous. The byte counts are the size of one lane.
  void coalesce_lines(Lines& lines, Index src_bytes, Index dst_bytes) {
    if (depth_ == 0) return;
    const Loop& inner = loops_[depth_ - 1];
    if (inner.src_stride_bytes != lines.lanes * src_bytes || inner.dst_stride_bytes != lines.lanes * dst_bytes) return;
    lines.lanes *= inner.count;
    --depth_;
  }

  Loop pop_innermost() { return depth_ == 0 ? Loop{} : loops_[--depth_]; }

  // Calls `visit` for each iteration of the remaining loops, after updating the addresses in `lines`.
  void run(Lines& lines, const auto& visit) {
    const Loop inner = pop_innermost();
    const Loop middle = pop_innermost();
    const Loop outer = pop_innermost();
    const Lines start = lines;
    for (Index i = 0; i < outer.count; ++i) {
      for (Index j = 0; j < middle.count; ++j) {
        for (Index k = 0; k < inner.count; ++k) {
          lines.src =
              start.src + (i * outer.src_stride_bytes) + (j * middle.src_stride_bytes) + (k * inner.src_stride_bytes);
          lines.dst =
              start.dst + (i * outer.dst_stride_bytes) + (j * middle.dst_stride_bytes) + (k * inner.dst_stride_bytes);
          visit();
        }
      }
    }
  }

 private:
  std::array<Loop, 4> loops_;
  std::size_t depth_ = 0;
};

}  // namespace tarn::pooling
