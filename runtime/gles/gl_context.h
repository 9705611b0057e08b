#pragma once

#include <EGL/egl.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/gles/display_sentinel.h"
#include "runtime/gles/driver.h"
#include "runtime/gles/gl.h"
#include "runtime/gles/workarounds.h"
#include "runtime/scheduler/gles_barriers.h"

namespace tarn {

class GlInterop;

// The GL context that receives Tarn's calls. Subclasses make it current, and restore the thread's state afterwards.
class GlContext {
 public:
  using CleanupFunction = void (*)(GLuint name);

  explicit GlContext(EGLDisplay display) : display_sentinel_(display) {}
  GlContext(const GlContext&) = delete;
  GlContext& operator=(const GlContext&) = delete;
  virtual ~GlContext() = default;

  [[nodiscard]] EGLDisplay display() const { return display_sentinel_.display(); }
  [[nodiscard]] const DisplaySentinel& display_sentinel() const { return display_sentinel_; }
  [[nodiscard]] const Workarounds& workarounds() const { return workarounds_; }
  [[nodiscard]] virtual bool shares_app_objects() const { return true; }

  // Locks the context without making it current. Throws in a forked child, which may have inherited the lock held.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock();
  // Calls `function` now if the context can be made current on this thread, and otherwise when it next becomes current.
  void run_cleanup(CleanupFunction function, GLuint name) noexcept;
  // Throws if the context is known to be lost. It is thread-safe, and makes no GL call.
  void check_not_lost();
  // Throws if the context is lost. It never blocks: if another thread holds the lock, that thread detects the loss.
  void check_alive_if_idle();

 protected:
  // Marks the context as lost and throws. Every later call throws too.
  [[noreturn]] void throw_context_lost();
  void run_pending_cleanups() noexcept;
  // Selects the workarounds for the driver of the current context, which may be the app's.
  void detect_workarounds() {
    workarounds_ = select_workarounds(get_gl_string(GL_RENDERER), get_gl_string(GL_VERSION));
  }
  void issue_barrier(GLbitfield barrier_bits) const;

 private:
  friend class CurrentContext;

  void check_not_inherited() const;
  virtual void enter() = 0;
  virtual void leave() noexcept = 0;
  [[nodiscard]] virtual bool can_make_current() const { return true; }
  // These are called only between enter() and leave().
  virtual void wait_for_app() {}
  [[nodiscard]] virtual bool was_reset() const { return false; }

  DisplaySentinel display_sentinel_;
  Workarounds workarounds_;
  std::recursive_mutex mutex_;
  int nesting_depth_ = 0;
  BarrierTracker barriers_;
  std::vector<std::pair<CleanupFunction, GLuint>> pending_cleanups_;
  std::atomic<bool> is_lost_ = false;
};

// Locks the context and keeps it current while it lives. Instances nest, and only the outermost switches contexts.
class CurrentContext {
 public:
  explicit CurrentContext(GlContext& context);
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext();

  [[nodiscard]] BarrierTracker& barriers() const { return context_.barriers_; }
  void issue_barrier(GLbitfield barrier_bits) const { context_.issue_barrier(barrier_bits); }
  // Call this before using an object that the app can see. It orders that use after the app's earlier commands.
  void wait_for_app() const { context_.wait_for_app(); }
  // Call this after shaders have used such an object. The app's next use is unknown, so it issues every barrier.
  void publish_writes() const;
  // Call this after a wait, because a GPU reset also ends a wait.
  void check_alive() const;

 private:
  GlContext& context_;
  std::unique_lock<std::recursive_mutex> lock_;
};

// Owns a GL object and keeps its context alive. Otherwise the object would last as long as the app's share group.
class GlObject {
 public:
  GlObject(std::shared_ptr<GlContext> context, GLuint name, GlContext::CleanupFunction deleter)
      : context_(std::move(context)), name_(name), deleter_(deleter) {}
  GlObject(const GlObject&) = delete;
  GlObject& operator=(const GlObject&) = delete;
  ~GlObject() { context_->run_cleanup(deleter_, name_); }

  [[nodiscard]] GLuint name() const { return name_; }

 private:
  std::shared_ptr<GlContext> context_;
  GLuint name_;
  GlContext::CleanupFunction deleter_;
};

struct OpenedContext {
  std::shared_ptr<GlContext> context;
  Driver driver;
  std::string_view display = "the app's";
};

// Creates a private context, on a GPU if any display has one. Throws Unavailable, with each display's error.
OpenedContext open_owned_context();
// These use the app's context, which must be current.
OpenedContext open_shared_context(bool app_waits);
OpenedContext open_borrowed_context();

std::unique_ptr<GlInterop> create_gles_interop(std::shared_ptr<GlContext> context, const GlesLimits& limits);

}  // namespace tarn
