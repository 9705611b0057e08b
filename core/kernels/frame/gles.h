#pragma once

#include <array>
#include <memory>
#include <span>

#include "core/kernels/frame/output.h"
#include "core/kernels/frame/source.h"

namespace tarn {

// The bytes of a host frame that a crop needs, and their offsets in the upload buffer. Overlapping components share a
// chunk.
struct FrameUpload {
  struct Chunk {
    std::span<const std::byte> bytes{};
    std::size_t offset = 0;
  };

  // Unused chunks are empty.
  std::array<Chunk, 3> chunks{};
  std::size_t bytes = 0;
};

FrameUpload plan_upload(const HostSource& source, const Rect& crop);

struct FrameSize {
  int width = 0;
  int height = 0;
};

// Throws unless the descriptor is valid.
FrameSize get_texture_frame_size(const TextureFrame& frame);

// One kernel for each kind of source. Setting a frame enables one of them, and allocates nothing.
class GlesFrameKernels {
 public:
  // Adds the kernels to the plan. The caller copies host frames to `upload`, if `sources` allows them.
  GlesFrameKernels(const FrameOutput& output, const FrameSources& sources, const Operand& upload, Plan& plan);

  void set(const HostSource& source, const FrameUpload& upload, const FrameMapping& mapping);
  void set(const TextureFrame& frame, const FrameMapping& mapping);

 private:
  GlesRunInputs& enable(std::size_t kind);

  Index channels_;
  bool blue_first_;
  // These are indexed by kind: host frames, 2-D textures and external textures.
  std::array<std::shared_ptr<GlesRunInputs>, 3> inputs_{};
};

}  // namespace tarn
