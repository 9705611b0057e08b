#include "runtime/gles/workarounds.h"

namespace tarn {

// LiteRT's paths are relative to tflite/delegates/gpu/gl, and ANGLE's to src/libANGLE/renderer/gl.
Workarounds select_workarounds(std::string_view renderer, std::string_view version) {
  Workarounds workarounds;
  // The defects are in the vendors' own drivers. Mesa's drivers for the same GPUs report similar renderer names.
  if (version.contains("Mesa")) return workarounds;

  if (renderer.starts_with("Mali") || renderer.starts_with("Immortalis")) {
    // glFinish and fences do not wait in a context that has never rendered (LiteRT, egl_environment.h).
    workarounds.clear_framebuffer_once = true;
    // Deleting a buffer that is still in use can crash the driver (ANGLE, deferGlDeleteBuffers in StateManagerGL.cpp).
    workarounds.finish_before_deletion = true;
    // Android 8's compiler fails on readonly storage blocks (LiteRT, compiler/object_accessor.cc).
    workarounds.omit_readonly_qualifier = true;
  }
  if (renderer.starts_with("Adreno")) {
    // Older drivers need a flush after each barrier, and all of them need frequent flushes to keep the GPU busy.
    // Models 505 and 630 run up to twice as fast with a flush every 10 dispatches (LiteRT, command_queue.cc).
    const bool prefers_batches = renderer.contains(" 505") || renderer.contains(" 630");
    workarounds.flush_after_barrier = !prefers_batches;
    workarounds.max_dispatches_per_flush = prefers_batches ? 10 : 1;
  }
  // Creating a fence in a surfaceless context crashes (LiteRT, egl_environment.cc).
  workarounds.fence_requires_surface = renderer.starts_with("PowerVR");
  // Program binaries are unreliable (ANGLE, disableProgramBinary in renderergl_utils.cpp).
  workarounds.disable_program_binaries = renderer.starts_with("PowerVR Rogue");
  return workarounds;
}

GLuint clear_dummy_framebuffer() {
  constexpr GLsizei kSize = 4;
  const auto previous_renderbuffer = static_cast<GLuint>(get_gl_integer(GL_RENDERBUFFER_BINDING));
  GLuint renderbuffer = 0;
  glGenRenderbuffers(1, &renderbuffer);
  glBindRenderbuffer(GL_RENDERBUFFER, renderbuffer);
  glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, kSize, kSize);
  glBindRenderbuffer(GL_RENDERBUFFER, previous_renderbuffer);

  GLuint framebuffer = 0;
  glGenFramebuffers(1, &framebuffer);
  glBindFramebuffer(GL_DRAW_FRAMEBUFFER, framebuffer);
  glFramebufferRenderbuffer(GL_DRAW_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, renderbuffer);
  // A deleted renderbuffer stays attached to unbound framebuffers, so the framebuffer becomes its only owner.
  glBindFramebuffer(GL_DRAW_FRAMEBUFFER, 0);
  glDeleteRenderbuffers(1, &renderbuffer);
  glBindFramebuffer(GL_DRAW_FRAMEBUFFER, framebuffer);
  glClear(GL_COLOR_BUFFER_BIT);
  glFlush();
  return framebuffer;
}

std::string remove_readonly_qualifiers(std::string source) {
  constexpr std::string_view kQualifier = "readonly ";
  for (std::size_t offset = 0; (offset = source.find(kQualifier, offset)) != std::string::npos;) {
    source.erase(offset, kQualifier.size());
  }
  return source;
}

}  // namespace tarn
