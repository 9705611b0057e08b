#include <algorithm>
#include <functional>
#include <mutex>
#include <utility>

#include "core/error.h"
#include "core/kernels/frame/cpu/kernel.h"
#include "core/kernels/frame/gles.h"
#include "core/tensor_validation.h"
#include "runtime/fork.h"
#include "runtime/functions/bound_plan.h"
#include "tarn/frame.h"

namespace tarn {
namespace {

constexpr std::string_view kFrameToTensorName = "FrameToTensor";
constexpr int kOutputSlot = 1;
constexpr int kUploadSlot = 2;

// The plan's kernels, which receive each frame. Exactly one member is set.
struct Kernels {
  std::shared_ptr<frame::ResamplingTables> cpu{};
  std::optional<GlesFrameKernels> gles{};
};

// Performs the part of validate() that needs no context.
FrameOutput validate_output(const TensorInfo& output, const FrameToTensorInfo& info) {
  const auto [host, texture_2d, external_texture] = info.sources;
  if (!host && !texture_2d && !external_texture) throw_invalid_argument("sources allows no kind of frame");
  return make_frame_output({kOutputSlot, output}, info);
}

std::size_t get_max_upload_bytes(const Target& target) {
  return static_cast<std::size_t>(std::min(target.limits.storage_block_bytes, kMaxAxis) / kVec4Bytes * kVec4Bytes);
}

TensorInfo make_upload_info(std::size_t bytes, const Target& target) {
  return {.shape = {std::clamp<std::size_t>(bytes, 1, get_max_upload_bytes(target))}, .type = DataType::QU8};
}

Kernels plan_kernels(const FrameOutput& output, const FrameToTensorInfo& info, Plan& plan) {
  if (plan.target().backend == Backend::Gles) {
    return {.gles = GlesFrameKernels(output, info.sources,
                                     {kUploadSlot, make_upload_info(info.upload_bytes, plan.target())}, plan)};
  }
  if (info.sources.texture_2d || info.sources.external_texture) {
    throw_error(StatusCode::Unsupported, "only a GLES Context can read a texture");
  }
  return {.cpu = plan_cpu_frame_to_tensor(output, plan)};
}

}  // namespace

class FrameToTensor::State {
 public:
  State(Tensor tensor, const FrameToTensorInfo& info)
      : tensor_(std::move(tensor)), info_(info), output_(validate_output(tensor_state().info, info)) {
    bind(info.upload_bytes);
  }

  FrameMapping set_frame(const Frame& frame, const FrameTransform& transform) {
    const std::scoped_lock lock(mutex_);
    if (!info_.sources.host) throw_invalid_argument("the frame is in host memory, but sources.host was not set");
    const HostSource source = make_host_source(frame, output_.channels);
    const FrameMapping mapping = map_frame(frame.width, frame.height, transform, output_.width, output_.height);
    const FrameUpload upload = plan_upload(source, mapping.crop);
    if (kernels_.gles) {
      reserve_upload_bytes(upload.bytes);
      kernels_.gles->set(source, upload, mapping);
    } else {
      // A child that is forked during set() must not run with half of the new frame.
      frame_upload_.reset();
      kernels_.cpu->set(source, mapping);
    }
    frame_upload_ = upload;
    return mapping;
  }

  FrameMapping set_frame(const TextureFrame& frame, const FrameTransform& transform) {
    const std::scoped_lock lock(mutex_);
    const bool is_external = frame.texture.target == gles::TextureTarget::External;
    if (!kernels_.gles || !(is_external ? info_.sources.external_texture : info_.sources.texture_2d)) {
      throw_invalid_argument("the frame is in a texture, but sources.{} was not set",
                             is_external ? "external_texture" : "texture_2d");
    }
    const auto [width, height] = get_texture_frame_size(frame);
    const FrameMapping mapping = map_frame(width, height, transform, output_.width, output_.height);
    kernels_.gles->set(frame, mapping);
    frame_upload_.emplace();
    return mapping;
  }

  void run() {
    const std::scoped_lock lock(mutex_);
    if (!frame_upload_) throw_error(StatusCode::NotReady, "there is no frame; call set_frame() before run()");
    // Without the lock, each plane's upload would switch GL contexts.
    Internals::device(tensor_state().context).run_locked([this, &frame = *frame_upload_] { convert(frame); });
  }

  std::string describe() {
    const std::scoped_lock lock(mutex_);
    return plan_->describe();
  }

 private:
  [[nodiscard]] const Internals::TensorState& tensor_state() const { return Internals::state(tensor_, "output"); }
  [[nodiscard]] const Target& target() const { return Internals::device(tensor_state().context).target(); }

  void convert(const FrameUpload& frame) {
    // Overwriting the buffer that the previous run still reads would make the driver stall or copy it.
    if (kernels_.gles && frame.bytes > 0) std::swap(*Internals::state(upload_, "the upload").memory, spare_upload_);
    for (const auto& [bytes, offset] : frame.chunks) {
      if (bytes.empty()) continue;
      if (kernels_.gles) {
        Internals::state(upload_, "the upload").memory->buffer->write(offset, bytes);
      } else {
        check_no_overlap_with_output(bytes);
      }
    }
    plan_->run();
  }

  // An exception leaves the state unchanged.
  void bind(std::size_t upload_bytes) {
    FrameToTensorInfo info = info_;
    info.upload_bytes = upload_bytes;
    std::vector<Argument> arguments{{"output", tensor_, true}};
    Tensor upload;
    Memory spare_upload;
    if (target().backend == Backend::Gles && info.sources.host) {
      const TensorInfo upload_info = make_upload_info(upload_bytes, target());
      Device& device = Internals::device(tensor_state().context);
      const auto memory = std::make_shared<Memory>(device.allocate(upload_info.bytes()));
      upload = Internals::make_tensor({tensor_state().context, upload_info, memory, upload_info.bytes()});
      spare_upload = device.allocate(upload_info.bytes());
      arguments.push_back({"the upload", upload});
    }
    Kernels kernels;
    plan_ = std::make_unique<BoundPlan>(arguments, [&](Plan& plan) { kernels = plan_kernels(output_, info, plan); });
    kernels_ = std::move(kernels);
    upload_ = std::move(upload);
    spare_upload_ = std::move(spare_upload);
  }

  void reserve_upload_bytes(std::size_t bytes) {
    const std::size_t capacity = upload_.info().bytes();
    if (bytes <= capacity) return;
    if (bytes > get_max_upload_bytes(target())) {
      throw_error(StatusCode::Unsupported,
                  "the frame takes {} bytes, but the device's limit is {}; crop it, or use the CPU", bytes,
                  get_max_upload_bytes(target()));
    }
    // Geometric growth limits the reallocations for a crop that keeps growing.
    bind(std::max(bytes, capacity + (capacity / 2)));
  }

  void check_no_overlap_with_output(std::span<const std::byte> bytes) const {
    const std::byte* memory = tensor_state().memory->host;
    if (memory == nullptr) return;
    const ByteRange output_bytes = byte_range(output_.tensor.info);
    if (std::less()(bytes.data(), memory + output_bytes.end) &&
        std::less()(memory + output_bytes.begin, bytes.data() + bytes.size())) {
      throw_invalid_argument("the frame overlaps output; give them separate memory");
    }
  }

  Tensor tensor_;
  FrameToTensorInfo info_;
  FrameOutput output_;
  Tensor upload_;
  // Host frames alternate between this buffer and that of `upload_`.
  Memory spare_upload_;
  Kernels kernels_;
  std::unique_ptr<BoundPlan> plan_;
  // The host memory that a run reads. It has no value until a frame is set.
  std::optional<FrameUpload> frame_upload_;
  ForkSafeMutex mutex_;
};

FrameToTensor::FrameToTensor() noexcept = default;
FrameToTensor::FrameToTensor(FrameToTensor&& other) noexcept = default;
FrameToTensor& FrameToTensor::operator=(FrameToTensor&& other) noexcept = default;
FrameToTensor::~FrameToTensor() = default;

FrameToTensor::State& FrameToTensor::configured(const std::unique_ptr<State>& state) {
  if (!state) throw_error(StatusCode::NotReady, "not configured; call configure() first");
  return *state;
}

Status FrameToTensor::validate(const TensorInfo& output, const FrameToTensorInfo& info,
                               const std::optional<Context>& context) {
  return catch_as_status(kFrameToTensorName, [&] {
    const FrameOutput validated = validate_output(output, info);
    check_on_device(context, [&](Plan& plan) { plan_kernels(validated, info, plan); });
  });
}

Status FrameToTensor::configure(const Tensor& output, const FrameToTensorInfo& info) {
  return catch_as_status(kFrameToTensorName, [&] { state_ = std::make_unique<State>(output, info); });
}

Result<FrameMapping> FrameToTensor::set_frame(const Frame& frame, const FrameTransform& transform) {
  return catch_as_status(kFrameToTensorName, [&] { return configured(state_).set_frame(frame, transform); });
}

Result<FrameMapping> FrameToTensor::set_frame(const TextureFrame& frame, const FrameTransform& transform) {
  return catch_as_status(kFrameToTensorName, [&] { return configured(state_).set_frame(frame, transform); });
}

Status FrameToTensor::run() {
  return catch_as_status(kFrameToTensorName, [&] { configured(state_).run(); });
}

std::string FrameToTensor::describe() const { return state_ ? state_->describe() : "not configured"; }

}  // namespace tarn
