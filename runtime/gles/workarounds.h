#pragma once

// Workarounds for driver defects. workarounds.cpp selects them, and gives the source of each.

#include <string>
#include <string_view>

#include "runtime/gles/gl.h"

namespace tarn {

struct Workarounds {
  // Call clear_dummy_framebuffer() once in each context.
  bool clear_framebuffer_once = false;
  // Call glFinish before deleting an object that queued commands may use.
  bool finish_before_deletion = false;
  // Compile shaders through remove_readonly_qualifiers().
  bool omit_readonly_qualifier = false;
  bool flush_after_barrier = false;
  // Call glFlush at least once in this many dispatches. 0 sets no limit.
  int max_dispatches_per_flush = 0;
  // Create no fence while the current context has no surface.
  bool fence_requires_surface = false;
  bool disable_program_binaries = false;
};

// `renderer` and `version` are the GL_RENDERER and GL_VERSION strings.
Workarounds select_workarounds(std::string_view renderer, std::string_view version);

// Clears a new 4x4 framebuffer in the current context, and returns it, still bound as the draw framebuffer.
GLuint clear_dummy_framebuffer();

std::string remove_readonly_qualifiers(std::string source);

}  // namespace tarn
