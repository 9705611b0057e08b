#pragma once

#include <memory>
#include <optional>

#include "core/gles_kernel.h"
#include "runtime/gles/gl.h"
#include "runtime/gles/gl_context.h"

namespace tarn {

// Validates and binds the app's texture for one pass.
class TextureBinder {
 public:
  TextureBinder(const std::shared_ptr<GlContext>& context, TextureUse use);

  // These need the context to be current. check() throws if `texture` does not support the pass's TextureUse.
  void check(const gles::Texture& texture) const;
  void bind(const gles::Texture& texture) const;

 private:
  TextureUse use_;
  std::optional<GlObject> sampler_;
  bool can_filter_floats_ = false;
};

}  // namespace tarn
