#pragma once

#include <memory>

#include "runtime/gles/gl_buffer.h"

namespace tarn {

// A range of the app's buffer. Plans need memory that starts and ends on a vec4 boundary. For any other range, shaders
// use a staging buffer, and the GPU copies exactly the range's bytes to and from it.
class ImportedBuffer final : public GlBuffer {
 public:
  explicit ImportedBuffer(std::shared_ptr<GlContext> context);

  // The context must be current. An exception leaves the object unchanged.
  void attach(const gles::Buffer& location, std::size_t bytes, const GlesLimits& limits);

  [[nodiscard]] const gles::Buffer& shader_location() const override;
  void copy_to_staging(const ByteRange& bytes) override;
  void copy_from_staging(const ByteRange& bytes) override;

 private:
  void copy_range(const gles::Buffer& source, const gles::Buffer& destination, const ByteRange& bytes) const;

  bool is_in_place_ = true;
  // This buffer is kept after its first use, so that cycling through a ring of offsets allocates nothing.
  std::unique_ptr<GlBuffer> staging_buffer_;
};

}  // namespace tarn
