#include "core/kernels/frame/cpu/kernel.h"

#include <algorithm>
#include <cmath>
#include <new>
#include <utility>

#include "core/format.h"
#include "core/kernels/frame/cpu/writer.h"
#include "core/kernels/transpose/transpose.h"

namespace tarn {
namespace frame {
namespace {

// A frame that is rotated by 90 or 270 degrees is still read along its rows, into a band of lines that is then
// transposed.
constexpr Index kBandLines = 32;
constexpr Index kBandStrip = 256;
// The stride is not a power of two, so that a band's lines do not map to the same cache sets.
constexpr Index kBandStride = kBandStrip + kMaxLanes;
constexpr Index kBandLevels = kBandLines * kBandStride;
constexpr Index kBlockStride = kBlockLevels + (10 * kMaxLanes);

struct Scratch {
  Resampler::Scratch rows;
  Writer::Scratch writer;
  // Both buffers are planar: one channel follows another.
  std::array<Level, 3 * kBandLevels> band;
  std::array<Level, 3 * kBlockStride> block;
};

class FrameKernel final : public CpuKernel {
 public:
  FrameKernel(const FrameOutput& output, const Microkernels& microkernels, TransposeKernel transpose,
              std::shared_ptr<const ResamplingTables> tables)
      : output_(output),
        writer_(output, microkernels),
        lanes_(microkernels.lanes),
        transpose_(transpose),
        tables_(std::move(tables)) {}

  [[nodiscard]] WorkRange get_work_range() const override {
    // The frame is not known yet. Lines pass through the cache several times.
    constexpr double kBytesPerElement = 16;
    return {.item_count = output_.height,
            .step = kMaxLanes,
            .estimated_cost = kBytesPerElement * output_.height * output_.width * static_cast<double>(output_.channels),
            .scratch_bytes = sizeof(Scratch)};
  }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* memory) const noexcept override {
    Scratch& scratch = *new (memory) Scratch;
    std::byte* tensor = arguments.outputs[0];
    const Rect& content = tables_->mapping().content;
    const Index top = std::clamp<Index>(content.y, begin, end);
    const Index bottom = std::clamp<Index>(content.y + content.height, begin, end);
    const Index right = content.x + content.width;
    fill(0, output_.width, begin, top, tensor, scratch);
    fill(0, content.x, top, bottom, tensor, scratch);
    fill(right, output_.width, top, bottom, tensor, scratch);
    fill(0, output_.width, bottom, end, tensor, scratch);
    if (top == bottom) return;
    if (tables_->mapping().transposed) {
      write_columns(top - content.y, bottom - content.y, tensor, scratch);
    } else {
      write_rows(top - content.y, bottom - content.y, tensor, scratch);
    }
  }

 private:
  void fill(Index left, Index right, Index top, Index bottom, std::byte* tensor, Scratch& scratch) const {
    if (left == right || top == bottom) return;
    Level* levels = scratch.block.data();
    for (std::size_t i = 0; i < 3; ++i) {
      std::fill_n(levels + (i * kBlockStride), std::min(right - left, kBlockLevels),
                  static_cast<Level>(std::lround(output_.fill[i] * (1 << kLevelBits))));
    }
    for (Index x = left; x < right; x += kBlockLevels) {
      writer_.write({{levels, levels + kBlockStride, levels + (2 * kBlockStride)},
                     0,
                     x,
                     top,
                     std::min(right - x, kBlockLevels),
                     bottom - top},
                    tensor, scratch.writer);
    }
  }

  // Returns the block's channels in the tensor's order.
  [[nodiscard]] std::array<const Level*, 3> get_channels(const Scratch& scratch) const {
    const Level* red = scratch.block.data();
    const Level* green = red + kBlockStride;
    const Level* blue = green + kBlockStride;
    if (tables_->is_grey()) return {red, red, red};
    if (output_.blue_first) return {blue, green, red};
    return {red, green, blue};
  }

  // In these two functions, `begin` and `end` are relative to the content's first row.
  void write_rows(Index begin, Index end, std::byte* tensor, Scratch& scratch) const {
    const Rect& content = tables_->mapping().content;
    for (Index x = 0; x < content.width; x += kMaxStripLength) {
      const Index width = std::min(kMaxStripLength, content.width - x);
      Resampler resampler(*tables_, x, x + width, scratch.rows);
      Block block{get_channels(scratch), 0, content.x + x, 0, width, 1};
      for (Index y = begin; y < end; ++y) {
        resampler.make_line(y, scratch.block.data(), kBlockStride);
        block.y = content.y + y;
        writer_.write(block, tensor, scratch.writer);
      }
    }
  }

  void write_columns(Index begin, Index end, std::byte* tensor, Scratch& scratch) const {
    const Rect& content = tables_->mapping().content;
    for (Index strip = begin / lanes_ * lanes_; strip < end; strip += kBandStrip) {
      const Index strip_end = std::min(strip + kBandStrip, end);
      Resampler resampler(*tables_, strip, strip_end, scratch.rows);
      for (Index x = 0; x < content.width; x += kBandLines) {
        const Index lines = std::min(kBandLines, content.width - x);
        for (Index i = 0; i < lines; ++i) {
          resampler.make_line(x + i, &scratch.band[i * kBandStride], kBandLevels);
        }
        for (Index y = std::max(strip, begin); y < strip_end; y += kBlockLevels / kBandLines) {
          const Index rows = std::min(kBlockLevels / kBandLines, strip_end - y);
          transpose_band(y - strip, rows, scratch);
          writer_.write({get_channels(scratch), kBandLines, content.x + x, content.y + y, lines, rows}, tensor,
                        scratch.writer);
        }
      }
    }
  }

  void transpose_band(Index first, Index samples, Scratch& scratch) const {
    for (std::size_t i = 0; i < (tables_->is_grey() ? 1 : 3); ++i) {
      transpose_({.source = reinterpret_cast<const std::byte*>(&scratch.band[(i * kBandLevels) + first]),
                  .destination = reinterpret_cast<std::byte*>(&scratch.block[i * kBlockStride]),
                  .rows = kBandLines,
                  .columns = round_up<Index>(samples, 8),
                  .source_stride_bytes = kBandStride * sizeof(Level),
                  .destination_stride_bytes = kBandLines * sizeof(Level)});
    }
  }

  FrameOutput output_;
  Writer writer_;
  Index lanes_;
  TransposeKernel transpose_;
  std::shared_ptr<const ResamplingTables> tables_;
};

}  // namespace
}  // namespace frame

std::shared_ptr<frame::ResamplingTables> plan_cpu_frame_to_tensor(const FrameOutput& output, Plan& plan) {
  const Isa isa = plan.target().isa;
  const frame::Microkernels microkernels = dispatch_isa(isa, []<Isa kIsa> { return frame::get_microkernels<kIsa>(); });
  const TransposeKernel transpose =
      dispatch_isa(isa, []<Isa kIsa> { return select_transpose_kernel<kIsa>(sizeof(frame::Level)); });
  auto tables = std::make_shared<frame::ResamplingTables>(microkernels, std::max(output.width, output.height));
  plan.add(tarn::format("frame_to_tensor: host ({})", to_string(isa)),
           std::make_unique<frame::FrameKernel>(output, microkernels, transpose, tables), {}, {output.tensor});
  return tables;
}

}  // namespace tarn
