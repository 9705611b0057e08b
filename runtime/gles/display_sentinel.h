#pragma once

#include <EGL/egl.h>

#include "runtime/fork.h"

namespace tarn {

// Detects that the app has terminated a display. EGL then frees Tarn's contexts and fences, and may reuse their
// handles. The sentinel is a small pbuffer, whose size distinguishes it from a later one with the same handle.
class DisplaySentinel {
 public:
  explicit DisplaySentinel(EGLDisplay display);
  DisplaySentinel(const DisplaySentinel&) = delete;
  DisplaySentinel& operator=(const DisplaySentinel&) = delete;
  ~DisplaySentinel();

  [[nodiscard]] EGLDisplay display() const { return display_; }
  // Returns whether this process is a forked child of the one that created the sentinel.
  [[nodiscard]] bool is_inherited() const noexcept { return process_generation_ != get_process_generation(); }
  // An inherited display counts as terminated. Termination of a display that has no pbuffers is not detected.
  [[nodiscard]] bool was_terminated() const noexcept;

 private:
  int process_generation_ = get_process_generation();
  EGLDisplay display_;
  EGLSurface surface_ = EGL_NO_SURFACE;
  EGLint width_ = 0;
  EGLint height_ = 0;
};

}  // namespace tarn
