#pragma once

#include <array>

#include "core/kernels/frame/cpu/loops.h"
#include "core/kernels/frame/output.h"

namespace tarn::frame {

// The maximum number of levels of one channel in a Block.
inline constexpr Index kBlockLevels = 4096;

// A rectangle of the tensor, as levels in the tensor's channel order.
struct Block {
  std::array<const Level*, 3> channels{};
  // The row stride is a multiple of kMaxLanes. If it is 0, all rows are the same.
  Index stride = 0;
  Index x = 0;
  Index y = 0;
  Index width = 0;
  Index height = 0;
};

// Converts levels to elements, and writes them to the tensor.
class Writer {
 public:
  // The scratch holds interleaved levels, or a row of elements before it is scattered to a strided tensor.
  using Scratch = std::array<Level, 3 * kBlockLevels>;

  Writer(const FrameOutput& output, const Microkernels& microkernels);

  void write(const Block& block, std::byte* tensor, Scratch& scratch) const;

 private:
  void scatter(StoreArguments args, Scratch& scratch) const;

  FrameOutput output_;
  Microkernels microkernels_;
  void (*store_)(const StoreArguments&);
  // There is one for each channel, and the last is for three interleaved channels.
  std::array<Conversion, 4> conversions_{};
};

}  // namespace tarn::frame
