#pragma once

#include <memory>
#include <optional>

#include "runtime/gles/gl.h"
#include "runtime/gles/gl_context.h"
#include "runtime/memory/memory.h"

namespace tarn {

// A range of a GL buffer object, which keeps its context alive.
class GlBuffer : public Buffer {
 public:
  // Allocates a zeroed buffer that Tarn owns. Its size is rounded up to a multiple of kVec4Bytes.
  GlBuffer(std::shared_ptr<GlContext> context, std::size_t bytes);

  void write(std::size_t offset, std::span<const std::byte> bytes) final;
  void read(std::size_t offset, std::span<std::byte> bytes) final;
  std::byte* map() final;
  void unmap() noexcept final;
  void visit(const std::function<void(std::byte*)>& visitor) final;
  [[nodiscard]] Address address() const final { return {location_.name, static_cast<std::int64_t>(location_.offset)}; }

  [[nodiscard]] const gles::Buffer& location() const { return location_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  // The functions below need the context to be current.
  [[nodiscard]] bool is_mapped() const final { return map_count_ > 0; }
  [[nodiscard]] BufferHistory& history() { return history_; }
  // Throws once if glUnmapBuffer reported corruption, because unmap() cannot report it.
  void check_not_corrupt();

  [[nodiscard]] bool is_visible_to_app() const { return is_visible_to_app_; }
  void set_visible_to_app() { is_visible_to_app_ = true; }
  // Binds the buffer, and throws if the app has deleted, shrunk or mapped it.
  void validate_app_buffer(bool is_host_access) const;

  // Shaders bind this location. If it differs from location(), the next two functions copy the data to and from it.
  [[nodiscard]] virtual const gles::Buffer& shader_location() const { return location_; }
  virtual void copy_to_staging(const ByteRange& /*bytes*/) {}
  virtual void copy_from_staging(const ByteRange& /*bytes*/) {}

 protected:
  // glBindBufferRange also sets this binding point, so using it changes no additional state.
  static constexpr GLenum kTarget = GL_SHADER_STORAGE_BUFFER;

  explicit GlBuffer(std::shared_ptr<GlContext> context) : context_(std::move(context)) {}

  [[nodiscard]] const std::shared_ptr<GlContext>& context() const { return context_; }
  void set_location(const gles::Buffer& location, std::size_t size);
  // Binds buffer `name` and returns its size in bytes. Throws if it does not exist.
  static std::size_t bind_existing(GLuint name);

 private:
  void bind_for_host(const CurrentContext& current);
  // Returns whether the bound buffer has all the glBufferStorageEXT flags in `access`. Mutable storage has them all.
  [[nodiscard]] bool allows_access(GLbitfield access) const;
  std::byte* map_bound_buffer(const CurrentContext& current, std::size_t offset, std::size_t bytes,
                              GLbitfield access) const;

  std::shared_ptr<GlContext> context_;
  std::optional<GlObject> owned_object_;
  gles::Buffer location_;
  std::size_t size_ = 0;
  BufferHistory history_;
  std::byte* mapping_ = nullptr;
  int map_count_ = 0;
  bool is_corrupt_ = false;
  bool is_visible_to_app_ = false;
};

}  // namespace tarn
