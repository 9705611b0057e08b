// Injects allocation failures while Tarn shares the app's textures and context.

#include "tests/gles/app.h"
#include "tests/stress/session.h"

namespace tarn::test {
namespace {

TARN_APP_SUITE(AllocationFailureInAnApp, "shared", "borrowed");

// Writes a tensor to the app's texture, and converts the texture back to a tensor.
class RoundTrip final : public IFunction {
 public:
  explicit RoundTrip(const gles::Texture& texture) : texture_(texture) {}

  Status configure(const Tensor& input, const Tensor& output) {
    gles::TensorToTexture to_texture;
    FrameToTensor to_tensor;
    if (Status status = to_texture.configure(input, texture_); !status.ok()) return status;
    if (Status status = to_tensor.configure(output, {.sources = {.host = false, .texture_2d = true}}); !status.ok())
      return status;
    to_texture_ = std::move(to_texture);
    to_tensor_ = std::move(to_tensor);
    return {};
  }

  Status run() override {
    if (Status status = to_texture_.run(); !status.ok()) return status;
    const Result<FrameMapping> mapping = to_tensor_.set_frame(TextureFrame{texture_});
    return mapping.ok() ? to_tensor_.run() : Status(mapping.status().code(), "");
  }

  [[nodiscard]] std::string describe() const override { return to_texture_.describe() + "\n" + to_tensor_.describe(); }

 private:
  gles::Texture texture_;
  gles::TensorToTexture to_texture_;
  FrameToTensor to_tensor_;
};

TEST_P(AllocationFailureInAnApp, TextureRoundTripRecovers) {
  const gles::Texture texture = make_texture(4, 4);
  const TensorInfo image{{1, 4, 4, 3}, DataType::F32, Layout::NHWC};
  const StressJob job{"round trip",
                      {image, image},
                      1,
                      [&] { return std::make_unique<RoundTrip>(texture); },
                      [&](const Context& context) { return gles::TensorToTexture::validate(image, {}, context); },
                      [](IFunction& function, const Context&, StressJob::Tensors tensors) {
                        return static_cast<RoundTrip&>(function).configure(tensors[0], tensors[1]);
                      }};
  const gles::ContextMode sharing = mode();
  for (const FaultKind fault_kind : {FaultKind::OneHostAllocation, FaultKind::OneGlCall}) {
    EXPECT_GT(inject_allocation_failures(job, [&] { return gles::create_context(sharing); }, fault_kind), 0U);
  }
}

}  // namespace
}  // namespace tarn::test
