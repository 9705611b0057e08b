#include <atomic>
#include <string>
#include <utility>

#include "core/error.h"
#include "runtime/device.h"
#include "runtime/gl_interop.h"
#include "runtime/gles/gl_buffer.h"
#include "runtime/gles/schedule.h"
#include "runtime/scheduler/gles_commands.h"

namespace tarn {
namespace {

class GlesDevice final : public Device {
 public:
  GlesDevice(OpenedContext opened, const ContextOptions& options)
      : opened_(std::move(opened)),
        target_{.backend = Backend::Gles, .limits = options.guaranteed_limits ? GlesLimits{} : opened_.driver.limits},
        programs_(opened_, options.program_cache),
        interop_(create_gles_interop(opened_.context, target_.limits)) {}

  [[nodiscard]] const Target& target() const override { return target_; }

  [[nodiscard]] std::vector<DeviceProperty> properties() const override {
    const GlesLimits& limits = target_.limits;
    return {{"renderer", opened_.driver.renderer},
            {"software renderer", is_software_renderer(opened_.driver.renderer) ? "yes" : "no"},
            {"vendor", opened_.driver.vendor},
            {"version", opened_.driver.version},
            {"EGL display", std::string(opened_.display)},
            {"invocations per group", std::to_string(limits.invocations_per_group)},
            {"groups per axis", std::to_string(limits.groups_per_axis)},
            {"storage blocks", std::to_string(limits.storage_blocks)},
            {"storage block bytes", std::to_string(limits.storage_block_bytes)},
            {"block offset alignment", std::to_string(limits.offset_alignment)},
            {"shared memory bytes", std::to_string(limits.shared_bytes)},
            {"texture size", std::to_string(limits.texture_size)},
            {"programs compiled", std::to_string(programs_.compiled_count())},
            {"programs loaded", std::to_string(programs_.loaded_count())}};
  }

  Memory allocate(std::size_t bytes) override { return {.buffer = std::make_shared<GlBuffer>(opened_.context, bytes)}; }

  void check_limits(const Plan& plan) const override {
    for (const GlesPass& pass : build_commands(plan).passes) find_shader(pass.variant);
  }

  std::unique_ptr<Schedule> schedule(const Plan& plan) override {
    return create_gles_schedule(plan, opened_.context, programs_, unflushed_cost_);
  }

  void run_locked(const std::function<void()>& function) override {
    const CurrentContext current(*opened_.context);
    function();
  }

  void sync() override {
    const CurrentContext current(*opened_.context);
    glFinish();
    current.check_alive();
    check_gl("finish the queued work");
  }

  GlInterop* get_gl_interop() override { return interop_.get(); }

 private:
  OpenedContext opened_;
  Target target_;
  // These two are accessed only under a CurrentContext, which serves as their lock.
  ProgramCache programs_;
  std::int64_t unflushed_cost_ = 0;
  std::unique_ptr<GlInterop> interop_;
};

OpenedContext open_context(gles::ContextMode mode) {
  using enum gles::ContextMode;
  // A driver's threads and locks do not survive fork(), so even a new context could hang in the child.
  static std::atomic<int> first_generation = 0;
  if (int expected = 0; !first_generation.compare_exchange_strong(expected, get_process_generation()) &&
                        expected != get_process_generation()) {
    throw_error(StatusCode::Unavailable, "the parent process used GLES before fork(); call exec, or use the CPU");
  }
  if (mode == Owned) return open_owned_context();
  if (mode != Shared && mode != SharedAsync && mode != Borrowed) {
    throw_invalid_argument("mode has the unknown value {}", static_cast<int>(mode));
  }
  if (eglGetCurrentContext() == EGL_NO_CONTEXT) {
    throw_error(StatusCode::NotReady, "no EGL context is current on this thread; make the app's current first");
  }
  return mode == Borrowed ? open_borrowed_context() : open_shared_context(mode == Shared);
}

}  // namespace

std::shared_ptr<Device> create_gles_device(const ContextOptions& options, gles::ContextMode mode) {
  return std::make_shared<GlesDevice>(open_context(mode), options);
}

}  // namespace tarn
