#include "core/kernels/tensor_to_texture/tensor_to_texture.h"

#include "core/error.h"
#include "runtime/functions/bound_plan.h"

namespace tarn::gles {
namespace {

constexpr std::string_view kName = "TensorToTexture";

void check_output(const Texture& output, const Texture& expected) {
  if (output.target != TextureTarget::Texture2D)
    throw_invalid_argument("only a 2-D texture can be written, not an external one");
  if (output.width != expected.width || output.height != expected.height) {
    throw_invalid_argument("the texture is {} wide and {} high, but input is {} wide and {} high", output.width,
                           output.height, expected.width, expected.height);
  }
}

}  // namespace

TensorToTexture::TensorToTexture() noexcept : Function(kName) {}

Status TensorToTexture::validate(const TensorInfo& input, const TensorToTextureInfo& info,
                                 const std::optional<Context>& context) {
  return catch_as_status(kName, [&] {
    check_tensor_to_texture(input, info);
    check_on_device(context, [&](Plan& plan) { plan_tensor_to_texture({1, input}, info, nullptr, plan); });
  });
}

Status TensorToTexture::configure(const Tensor& input, const Texture& output, const TensorToTextureInfo& info) {
  return catch_as_status(kName, [&] {
    const std::vector<Argument> tensors{{"input", input}};
    check_output(output, check_tensor_to_texture(tensors[0].info(), info));
    const auto run_inputs = std::make_shared<GlesRunInputs>(GlesRunInputs{.texture = output});
    bind_plan(*this, tensors, [&](Plan& plan) { plan_tensor_to_texture({1, input.info()}, info, run_inputs, plan); });
    run_inputs_ = run_inputs;
  });
}

Status TensorToTexture::set_output(const Texture& output) {
  return catch_as_status(kName, [&] {
    if (!run_inputs_) throw_error(StatusCode::NotReady, "not configured; call configure() first");
    check_output(output, run_inputs_->texture);
    run_inputs_->texture = output;
  });
}

}  // namespace tarn::gles
