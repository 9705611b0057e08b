#include "runtime/gles/gl_context.h"

#include "core/error.h"

namespace tarn {

void GlContext::check_not_inherited() const {
  if (display_sentinel_.is_inherited()) {
    throw_error(StatusCode::NotReady, "the GLES Context was created before fork(), and the child cannot use it");
  }
}

std::unique_lock<std::recursive_mutex> GlContext::lock() {
  check_not_inherited();
  return std::unique_lock(mutex_);
}

void GlContext::run_cleanup(CleanupFunction function, GLuint name) noexcept {
  if (display_sentinel_.is_inherited()) return;
  const std::scoped_lock lock(mutex_);
  const Status status = catch_as_status("GlContext", [&] {
    const CurrentContext current(*this);
    if (workarounds_.finish_before_deletion) {
      // The app's commands may use an exported buffer too.
      wait_for_app();
      glFinish();
    }
    function(name);
  });
  if (status.ok()) return;
  static_cast<void>(catch_as_status("GlContext", [&] { pending_cleanups_.emplace_back(function, name); }));
}

void GlContext::run_pending_cleanups() noexcept {
  if (workarounds_.finish_before_deletion && !pending_cleanups_.empty()) glFinish();
  for (const auto& [function, name] : pending_cleanups_) function(name);
  pending_cleanups_.clear();
}

void GlContext::issue_barrier(GLbitfield barrier_bits) const {
  glMemoryBarrier(barrier_bits);
  if (workarounds_.flush_after_barrier) glFlush();
}

void GlContext::check_not_lost() {
  check_not_inherited();
  if (is_lost_ || display_sentinel_.was_terminated()) throw_context_lost();
}

void GlContext::check_alive_if_idle() {
  check_not_lost();
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !can_make_current()) return;
  const CurrentContext current(*this);
  check_gl("finish the queued work");
}

void GlContext::throw_context_lost() {
  is_lost_ = true;
  throw_error(StatusCode::DeviceError, "the GL context was lost, and its tensors with it; create a new Context");
}

CurrentContext::CurrentContext(GlContext& context) : context_(context), lock_(context.lock()) {
  if (context_.is_lost_) context_.throw_context_lost();
  if (context_.nesting_depth_ == 0) {
    context_.check_not_lost();
    context_.enter();
    if (context_.was_reset()) {
      context_.leave();
      context_.throw_context_lost();
    }
    context_.run_pending_cleanups();
  }
  ++context_.nesting_depth_;
}

CurrentContext::~CurrentContext() {
  if (--context_.nesting_depth_ == 0) context_.leave();
}

void CurrentContext::publish_writes() const {
  issue_barrier(GL_ALL_BARRIER_BITS);
  context_.barriers_.record_full_barrier();
}

void CurrentContext::check_alive() const {
  if (context_.was_reset()) context_.throw_context_lost();
}

}  // namespace tarn
