#include <utility>

#include "core/error.h"
#include "runtime/gl_interop.h"
#include "runtime/gles/displays.h"
#include "runtime/gles/egl_fence.h"
#include "runtime/gles/imported_buffer.h"

namespace tarn {
namespace {

class GlesInterop final : public GlInterop {
 public:
  GlesInterop(std::shared_ptr<GlContext> context, const GlesLimits& limits)
      : context_(std::move(context)), limits_(limits) {}

  [[nodiscard]] const std::shared_ptr<GlContext>& context() const { return context_; }

  void import_buffer(const gles::Buffer& buffer, std::size_t bytes, Memory& memory) override {
    require_sharing();
    const CurrentContext current(*context_);
    // The app's queued commands may change the buffer's size.
    current.wait_for_app();
    const auto* const previous = static_cast<const GlBuffer*>(memory.buffer.get());
    if (previous != nullptr && !memory.is_imported && previous->location().name == buffer.name) {
      if (buffer.offset == 0) return;
      throw_invalid_argument("buffer {} is the tensor's own, which importing would delete", buffer.name);
    }
    // A mapped buffer cannot be reused, because its Mapping still refers to it.
    const bool is_reusable = previous != nullptr && memory.is_imported && !previous->is_mapped();
    const auto imported = is_reusable ? std::static_pointer_cast<ImportedBuffer>(memory.buffer)
                                      : std::make_shared<ImportedBuffer>(context_);
    imported->attach(buffer, bytes, limits_);
    memory = {.buffer = imported, .is_imported = true};
  }

  gles::Buffer export_buffer(const Memory& memory) override {
    require_sharing();
    const CurrentContext current(*context_);
    auto& buffer = static_cast<GlBuffer&>(*memory.buffer);
    if (!buffer.is_visible_to_app()) {
      // This covers the commands that are already queued. Later runs issue their own barriers.
      current.wait_for_app();
      current.publish_writes();
      buffer.set_visible_to_app();
    }
    return buffer.location();
  }

  void queue_after(void* sync) override {
    require_sharing();
    const CurrentContext current(*context_);
    if (glIsSync(static_cast<GLsync>(sync)) == GL_FALSE) {
      check_gl("find a fence");
      throw_invalid_argument("sync is not a GLsync of the app's context");
    }
    glWaitSync(static_cast<GLsync>(sync), 0, GL_TIMEOUT_IGNORED);
    // A fence guarantees that the app's shaders have finished, but not that their stores are visible.
    current.issue_barrier(GL_ALL_BARRIER_BITS);
    check_gl("wait for the app's fence");
  }

  std::unique_ptr<DeviceFence> create_fence() override;

 private:
  void require_sharing() const {
    if (context_->shares_app_objects()) return;
    throw_invalid_argument(
        "an owned Context shares nothing with the app; create a shared or borrowed one with gles::create_context()");
  }

  std::shared_ptr<GlContext> context_;
  GlesLimits limits_;
};

class GlesFence final : public DeviceFence {
 public:
  explicit GlesFence(std::shared_ptr<GlContext> context) : context_(std::move(context)), fence_(*context_) {}

  [[nodiscard]] bool belongs_to(const GlInterop& interop) const override {
    return static_cast<const GlesInterop&>(interop).context() == context_;
  }

  void mark() override {
    const CurrentContext current(*context_);
    if (!fence_.insert()) throw_creation_error("a fence", eglGetError(), StatusCode::DeviceError);
    is_signaled_ = false;
    check_gl("start the queued work");
  }

  bool wait(std::chrono::nanoseconds timeout) override {
    if (is_signaled_) return true;
    // EGL does not guarantee that a lost context's fence is ever signaled.
    context_->check_not_lost();
    if (!fence_.wait(timeout)) return false;
    // A GPU reset also signals fences.
    context_->check_alive_if_idle();
    is_signaled_ = true;
    return true;
  }

 private:
  std::shared_ptr<GlContext> context_;
  EglFence fence_;
  std::atomic<bool> is_signaled_ = false;
};

std::unique_ptr<DeviceFence> GlesInterop::create_fence() {
  context_->check_not_lost();
  return std::make_unique<GlesFence>(context_);
}

}  // namespace

std::unique_ptr<GlInterop> create_gles_interop(std::shared_ptr<GlContext> context, const GlesLimits& limits) {
  return std::make_unique<GlesInterop>(std::move(context), limits);
}

}  // namespace tarn
