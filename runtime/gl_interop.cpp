#include "runtime/gl_interop.h"

#include <algorithm>

#include "core/error.h"
#include "runtime/internals.h"

namespace tarn::gles {
namespace {

constexpr std::string_view kOperandName = "the tensor";

GlInterop& get_gl_interop(const Context& context) {
  GlInterop* const interop = Internals::device(context).get_gl_interop();
  if (interop == nullptr)
    throw_error(StatusCode::Unsupported, "a GLES Context is required, but this one is for the CPU");
  return *interop;
}

}  // namespace

Result<Context> create_context(ContextMode mode, const ContextOptions& options) {
  return catch_as_status("gles::create_context", [&] { return Internals::context(create_gles_device(options, mode)); });
}

Status import_buffer(const Tensor& tensor, const Buffer& buffer) {
  return catch_as_status("gles::import_buffer", [&] {
    const Internals::TensorState& state = Internals::state(tensor, kOperandName);
    if (state.is_view) throw_invalid_argument("a view has no memory of its own; import into its base tensor");
    if (const std::size_t alignment = element_size(state.info.type); buffer.offset % alignment != 0) {
      throw_invalid_argument("offset {} is not a multiple of the {} bytes of an element", buffer.offset, alignment);
    }
    get_gl_interop(state.context).import_buffer(buffer, state.memory_bytes, *state.memory);
  });
}

Result<Buffer> buffer_of(const Tensor& tensor) {
  return catch_as_status("gles::buffer_of", [&] {
    const Internals::TensorState& state = Internals::state(tensor, kOperandName);
    GlInterop& interop = get_gl_interop(state.context);
    if (!state.memory->exists())
      throw_error(StatusCode::NotReady, "the tensor is not allocated; call allocate() first");
    return interop.export_buffer(*state.memory);
  });
}

Status queue_after(const Context& context, void* sync) {
  return catch_as_status("gles::queue_after", [&] { get_gl_interop(context).queue_after(sync); });
}

Fence::Fence() noexcept = default;
Fence::Fence(Fence&& other) noexcept = default;
Fence& Fence::operator=(Fence&& other) noexcept = default;
Fence::~Fence() = default;

Status Fence::mark(const Context& context) {
  return catch_as_status("Fence::mark", [&] {
    GlInterop* const interop = Internals::device(context).get_gl_interop();
    if (interop == nullptr) {
      fence_.reset();
    } else if (fence_ && fence_->belongs_to(*interop)) {
      fence_->mark();
    } else {
      std::unique_ptr<DeviceFence> new_fence = interop->create_fence();
      new_fence->mark();
      fence_ = std::move(new_fence);
    }
  });
}

Result<bool> Fence::wait(std::chrono::nanoseconds timeout) const {
  return catch_as_status("Fence::wait", [&] { return !fence_ || fence_->wait(std::max(timeout, {})); });
}

}  // namespace tarn::gles
