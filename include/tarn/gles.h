#pragma once

// Tarn with the app's own OpenGL ES. Names are plain integers, so this needs no GL header.

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>

#include "tarn/context.h"
#include "tarn/function.h"
#include "tarn/tensor.h"

namespace tarn {
class DeviceFence;
struct GlesRunInputs;
}  // namespace tarn

namespace tarn::gles {

enum class ContextMode {
  /// A GL context of Tarn's own, which cannot see the app's objects. It is what Context::create() gives.
  Owned,
  /// A GL context of Tarn's own, which shares objects with the app's. Any thread may call. Where a call uses the app's
  /// objects, the GPU does it in order with the commands of the context that is current on the calling thread.
  Shared,
  /// As Shared, but the app's context never waits for Tarn's. Wait for a Fence before you use a result or change an
  /// input, which SurfaceTexture.updateTexImage() does too.
  SharedAsync,
  /// The app's own context, which must be current at each call. Its bindings are restored afterwards.
  Borrowed,
};

/// A GLES Context, whatever `options.backend` says. Unless it is Owned, the app's EGL context must be current.
TARN_API Result<Context> create_context(ContextMode mode, const ContextOptions& options = {});

/// A location in a GL buffer object.
struct Buffer {
  unsigned name = 0;
  /// Bytes to the start of the tensor's memory. The TensorInfo's own offset, strides and border apply from there.
  std::size_t offset = 0;
};

/// Uses info().bytes() of the app's buffer, at any multiple of the element size, from now on; call it again between
/// runs to change it. The app keeps the buffer alive. No byte around the tensor's elements is changed.
TARN_API Status import_buffer(const Tensor& tensor, const Buffer& buffer);

/// Returns the tensor's GL buffer, for the app to read or write. A buffer that Tarn allocated lasts as long as the
/// tensor uses it; do not delete or resize it.
TARN_API Result<Buffer> buffer_of(const Tensor& tensor);

enum class TextureTarget {
  Texture2D,  ///< GL_TEXTURE_2D
  External,   ///< GL_TEXTURE_EXTERNAL_OES, as cameras and video decoders give
};

/// One of the app's textures, which a shared or borrowed Context can reach. Tarn uses level 0, changes none of the
/// texture's parameters and never deletes it. Row 0 is the one at t = 0.
struct Texture {
  unsigned name = 0;
  int width = 0;
  int height = 0;
  TextureTarget target = TextureTarget::Texture2D;
};

/// GL_RGBA8, GL_RGBA16F and GL_RGBA32F.
enum class TextureFormat { Rgba8, Rgba16F, Rgba32F };

struct TensorToTextureInfo {
  TextureFormat format = TextureFormat::Rgba8;
  /// A channel becomes `value * scale + bias`, after dequantization. Rgba8 holds 0 to 1, and clamps the rest.
  float scale = 1;
  float bias = 0;
  /// Puts the tensor's first row in the texture's last, which GL draws at the top.
  bool flip_rows = false;
};

/// Writes a 1xHxWxC or 1xCxHxW tensor to a texture of that width and height, made with glTexStorage2D.
/// The type may not be S64, F64 or Bool.
/// One channel gives grey, two give red and green, three RGB and four RGBA. Blue is otherwise 0, and alpha 1.
class TARN_API TensorToTexture : public Function {
 public:
  TensorToTexture() noexcept;

  static Status validate(const TensorInfo& input, const TensorToTextureInfo& info = {},
                         const std::optional<Context>& context = std::nullopt);
  Status configure(const Tensor& input, const Texture& output, const TensorToTextureInfo& info = {});
  /// Selects another texture of the same size and format, for the runs that follow. It allocates nothing.
  Status set_output(const Texture& output);

 private:
  std::shared_ptr<GlesRunInputs> run_inputs_;
};

/// Signals when a Context's queued work is done. A new one is done already, and so is one on a CPU Context.
class TARN_API Fence {
 public:
  Fence() noexcept;
  Fence(Fence&& other) noexcept;
  Fence& operator=(Fence&& other) noexcept;
  ~Fence();

  /// Moves the fence to the end of the work queued so far, and starts that work. Doing so again allocates nothing.
  Status mark(const Context& context);
  /// Whether the work is done, waiting at most `timeout` for it. Any thread may ask, with any GL context current or
  /// none, and other threads' calls do not block it. If the GL context was lost instead, that is an error.
  Result<bool> wait(std::chrono::nanoseconds timeout) const;
  Result<bool> poll() const { return wait({}); }

 private:
  std::unique_ptr<DeviceFence> fence_;
};

/// Makes the GPU finish the app's commands up to `sync`, a flushed GLsync, before it starts Tarn's later work. It is
/// for calls from a thread where the app's context is not current, and does not block.
TARN_API Status queue_after(const Context& context, void* sync);

}  // namespace tarn::gles
