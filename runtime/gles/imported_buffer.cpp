#include "runtime/gles/imported_buffer.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/error.h"

namespace tarn {
namespace {

bool can_bind_in_place(std::size_t offset, std::size_t padded_bytes, std::size_t capacity, const GlesLimits& limits) {
  const auto alignment = static_cast<std::size_t>(limits.offset_alignment);
  // Aligning the offset down lengthens the bound range, which may already have the maximum block size.
  const bool fits =
      offset % alignment == 0 || std::cmp_less_equal(padded_bytes + alignment, limits.storage_block_bytes);
  return offset % kVec4Bytes == 0 && offset + padded_bytes <= capacity && fits;
}

}  // namespace

ImportedBuffer::ImportedBuffer(std::shared_ptr<GlContext> context) : GlBuffer(std::move(context)) {
  set_visible_to_app();
}

void ImportedBuffer::attach(const gles::Buffer& location, std::size_t bytes, const GlesLimits& limits) {
  const std::size_t capacity = bind_existing(location.name);
  if (location.offset > capacity || bytes > capacity - location.offset) {
    throw_invalid_argument("the buffer is too small: it has {} bytes, but the tensor needs {} from offset {}", capacity,
                           bytes, location.offset);
  }
  const auto padded_bytes = round_up<std::size_t>(bytes, kVec4Bytes);
  const bool is_in_place = can_bind_in_place(location.offset, padded_bytes, capacity, limits);
  if (!is_in_place && !staging_buffer_) staging_buffer_ = std::make_unique<GlBuffer>(context(), bytes);
  is_in_place_ = is_in_place;
  set_location(location, is_in_place ? padded_bytes : bytes);
}

const gles::Buffer& ImportedBuffer::shader_location() const {
  return is_in_place_ ? location() : staging_buffer_->location();
}

// Outputs are copied too, so that copying them back preserves the gaps between their elements.
void ImportedBuffer::copy_to_staging(const ByteRange& bytes) {
  if (!is_in_place_) copy_range(location(), staging_buffer_->location(), bytes);
}

void ImportedBuffer::copy_from_staging(const ByteRange& bytes) {
  if (!is_in_place_) copy_range(staging_buffer_->location(), location(), bytes);
}

void ImportedBuffer::copy_range(const gles::Buffer& source, const gles::Buffer& destination,
                                const ByteRange& bytes) const {
  const auto begin = static_cast<std::size_t>(bytes.begin);
  const std::size_t end = std::min(static_cast<std::size_t>(bytes.end), size());
  if (end <= begin) return;
  glBindBuffer(kTarget, source.name);
  glBindBuffer(GL_COPY_WRITE_BUFFER, destination.name);
  glCopyBufferSubData(kTarget, GL_COPY_WRITE_BUFFER, static_cast<GLintptr>(source.offset + begin),
                      static_cast<GLintptr>(destination.offset + begin), static_cast<GLsizeiptr>(end - begin));
  check_gl("copy an imported buffer");
}

}  // namespace tarn
