

#include "tests/frame/frames.h"
#include "tests/gles/app.h"
#include "tests/support/allocations.h"
#include "tests/support/status.h"

// This header needs the types of GLES3/gl31.h.
#include <GLES2/gl2ext.h>

namespace tarn::test {
namespace {

TARN_APP_SUITE(FrameTextureTest, "shared", "borrowed");

// The tolerance in 8-bit levels. Texture units interpolate with 8-bit weights, and llvmpipe also rounds after each
// axis.
constexpr double kFilterTolerance = 2.5;

gles::Texture upload_texture(const TestFrame& rgba) {
  const Frame& frame = rgba.frame();
  const gles::Texture texture = make_texture(frame.width, frame.height);
  glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, frame.width, frame.height, GL_RGBA, GL_UNSIGNED_BYTE,
                  frame.planes[0].bytes.data());
  return texture;
}

// Returns an external texture that aliases `texture` through an EGLImage, as a camera's does.
gles::Texture create_external_alias(gles::Texture texture) {
  const auto attach =
      reinterpret_cast<PFNGLEGLIMAGETARGETTEXTURE2DOESPROC>(eglGetProcAddress("glEGLImageTargetTexture2DOES"));
  const std::array<EGLAttrib, 3> attributes{EGL_IMAGE_PRESERVED, EGL_TRUE, EGL_NONE};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): EGL takes the name as a pointer.
  auto* const source = reinterpret_cast<EGLClientBuffer>(std::uintptr_t{texture.name});
  EGLImage image =
      eglCreateImage(eglGetCurrentDisplay(), eglGetCurrentContext(), EGL_GL_TEXTURE_2D, source, attributes.data());
  EXPECT_NE(image, EGL_NO_IMAGE);
  texture.target = gles::TextureTarget::External;
  glGenTextures(1, &texture.name);
  glBindTexture(GL_TEXTURE_EXTERNAL_OES, texture.name);
  attach(GL_TEXTURE_EXTERNAL_OES, image);
  eglDestroyImage(eglGetCurrentDisplay(), image);
  return texture;
}

void check_random_cases(const Context& context, bool external) {
  for (const std::size_t seed : sample(24, 6)) {
    RandomGenerator random(seed);
    FrameToTensorInfo info = random_conversion(random);
    info.sources = {.host = false, .texture_2d = !external, .external_texture = external};
    const std::int64_t width = random.size(1, 20) * random.pick({1, 4});
    const TensorInfo output_info = random_output(random, info, width, 19);
    const TestTensor output(context, output_info);
    const auto columns = static_cast<int>(random.size(1, 200));
    const TestFrame pixels(random, PixelFormat::RGBA, columns, 45, Packing::Dense);
    const FrameTransform transform = random_transform(random, columns, 45);
    FrameToTensor function;
    ASSERT_OK(function.configure(output.tensor(), info));
    const gles::Texture texture = upload_texture(pixels);
    ASSERT_OK(function.set_frame(TextureFrame{external ? create_external_alias(texture) : texture}, transform));
    ASSERT_OK(function.run());
    ASSERT_TRUE(matches_reference(output, pixels.image(), transform, info, kFilterTolerance)) << "seed " << seed;
  }
}

TEST_P(FrameTextureTest, Samples2DTextures) { check_random_cases(context(), false); }

TEST_P(FrameTextureTest, SamplesExternalTextures) {
  // The guaranteed limits have no extensions.
  const Context unlimited = create_test_context({});
  const Status status =
      FrameToTensor::validate({.shape = {1, 3, 1, 1}}, {.sources = {.external_texture = true}}, unlimited);
  if (!status.ok()) return report_missing_backend(Backend::Gles, status);
  check_random_cases(unlimited, true);
}

TEST_P(FrameTextureTest, FollowsEachFramesMatrixAndSourceWithoutAllocating) {
  RandomGenerator random(1);
  const TestFrame pixels(random, PixelFormat::RGBA, 40, 24, Packing::Dense);
  const gles::Texture texture = upload_texture(pixels);
  const TestTensor output(context(), {.shape = {1, 3, 20, 20}});
  FrameToTensor function;
  ASSERT_OK(function.configure(output.tensor(), {.sources = {.texture_2d = true}}));
  const FrameTransform transform{.crop = Rect{3, 2, 20, 15}, .fit = Fit::Letterbox};
  const auto convert = [&](const auto& frame) {
    const std::size_t initial_count = allocation_count();
    require(function.set_frame(frame, transform).status());
    require(function.run());
    return allocation_count() - initial_count;
  };
  // The driver may finish compiling at each shader's first run.
  convert(pixels.frame());
  convert(TextureFrame{texture});

  // Each case is a SurfaceTexture matrix, and the transform that it is equivalent to.
  const std::vector<std::pair<std::array<float, 16>, FrameTransform>> cases{
      {{1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 0, 0, 1, 0, 1}, {}},
      {{0, -1, 0, 0, -1, 0, 0, 0, 0, 0, 1, 0, 1, 1, 0, 1}, {.rotation = 90}},
      {{-1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 0, 1, 1, 0, 1}, {.mirror = true}},
      {{0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}, {.rotation = 270}}};
  for (const auto& [matrix, orientation] : cases) {
    EXPECT_EQ(convert(TextureFrame{texture, matrix}), 0U);
    EXPECT_TRUE(
        matches_reference(output, apply_transform(pixels.image(), orientation), transform, {}, kFilterTolerance))
        << orientation.rotation;
    EXPECT_EQ(convert(pixels.frame()), 0U);
    EXPECT_TRUE(matches_reference(output, pixels.image(), transform, {}, 0.01));
  }
}

TEST_P(FrameTextureTest, RejectsWhatItCannotSample) {
  const TestTensor output(context(), {.shape = {1, 3, 2, 2}});
  FrameToTensor function;
  ASSERT_OK(function.configure(output.tensor(), {.sources = {.host = false, .texture_2d = true}}));
  const gles::Texture texture = make_texture(4, 4);
  EXPECT_FAILS(InvalidArgument, "sources.host", function.set_frame(Frame{}));
  EXPECT_FAILS(InvalidArgument, "sources.external_texture",
               function.set_frame(TextureFrame{{texture.name, 4, 4, gles::TextureTarget::External}}));
  EXPECT_FAILS(InvalidArgument, "singular", function.set_frame(TextureFrame{texture, std::array<float, 16>{}}));
  ASSERT_OK(function.set_frame(TextureFrame{{texture.name, 4, 5}}));
  EXPECT_FAILS(InvalidArgument, "not 4 and 5", function.run());
  EXPECT_TRUE(output.unchanged());
}

}  // namespace
}  // namespace tarn::test
