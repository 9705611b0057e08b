#include <algorithm>
#include <cmath>

#include "core/kernels/tensor_to_texture/tensor_to_texture.h"
#include "runtime/gles/gl.h"
#include "runtime/internals.h"
#include "tests/gles/app.h"
#include "tests/gles/copies.h"
#include "tests/support/allocations.h"
#include "tests/support/random.h"
#include "tests/support/test_tensor.h"

namespace tarn::test {
namespace {

using gles::TensorToTexture;
using gles::TensorToTextureInfo;
using gles::TextureFormat;

TARN_APP_SUITE(GlesTexture, "shared", "borrowed");

struct TestImage {
  int height;
  int width;
  int channels;
  TensorInfo info;
  std::vector<double> values{};

  [[nodiscard]] double get_expected_texel(int row, int x, int channel, const TensorToTextureInfo& conversion) const {
    if (channel == 3 && channels < 4) return 1;
    if (channel == 2 && channels == 2) return 0;
    const int c = channels == 1 ? 0 : channel;
    const int y = conversion.flip_rows ? height - 1 - row : row;
    const int index =
        info.layout == Layout::NHWC ? (((y * width) + x) * channels) + c : (((c * height) + y) * width) + x;
    double value = values[static_cast<std::size_t>(index)];
    if (is_quantized(info.type)) value = (value - info.quantization.zero_point) * info.quantization.scale;
    value = (value * conversion.scale) + conversion.bias;
    return conversion.format == TextureFormat::Rgba8 ? std::clamp(value, 0.0, 1.0) : value;
  }

  [[nodiscard]] testing::AssertionResult matches(const gles::Texture& texture,
                                                 const TensorToTextureInfo& conversion) const {
    const double tolerance = std::array{0.6 / 255, 1e-3, 1e-6}.at(static_cast<std::size_t>(conversion.format));
    int i = 0;
    for (const float texel : read_texels(texture)) {
      const double expected_texel = get_expected_texel(i / 4 / width, i / 4 % width, i % 4, conversion);
      if (!(std::abs(texel - expected_texel) <= tolerance)) {
        return testing::AssertionFailure() << "component " << i << " is " << texel << ", not " << expected_texel;
      }
      ++i;
    }
    return testing::AssertionSuccess();
  }
};

// The dequantized values are within about 1 of 0, or within 2^31 for S32.
TestImage make_random_image(RandomGenerator& random, DataType type, Layout layout, int channels) {
  const auto height = static_cast<int>(random.size(1, 20));
  const auto width = static_cast<int>(random.size(1, 40));
  TensorInfo info{.shape = layout == Layout::NHWC ? Dims{1, height, width, channels} : Dims{1, channels, height, width},
                  .type = type,
                  .layout = layout};
  if (is_quantized(type))
    info.quantization = {type == DataType::QS16 ? 0x1p-15F : 0.004F, type == DataType::QS16 ? 0 : 9};
  return {height, width, channels, random.chance(0.4) ? info : random_placement(random, info),
          random_values(random, type, info.shape.elements())};
}

TEST_P(GlesTexture, SupportsEveryTypeLayoutAndChannelCount) {
  constexpr std::array<GLenum, 3> kFormats{GL_RGBA8, GL_RGBA16F, GL_RGBA32F};
  constexpr std::size_t kTextureTypeCount = static_cast<std::size_t>(DataType::S32) + 1;
  for (const std::size_t index : sample(kTextureTypeCount * 24, 8)) {
    RandomGenerator random(index);
    const DataType type = kAllTypes.at(index / 24);
    const TestImage image =
        make_random_image(random, type, kLayouts.at(index / 12 % 2), static_cast<int>(index / 3 % 4) + 1);
    const TensorToTextureInfo conversion{static_cast<TextureFormat>(index % 3),
                                         type == DataType::S32 ? 0x1p-31F : 0.75F, 0.4F, random.chance(0.5)};
    SCOPED_TRACE(describe(image.info));
    TestTensor input(context(), image.info, Guard::Front);
    input.write(image.values);
    const gles::Texture texture = make_texture(image.width, image.height, kFormats.at(index % 3));
    for (const GLenum filter : {GL_TEXTURE_MIN_FILTER, GL_TEXTURE_MAG_FILTER}) {
      glTexParameteri(GL_TEXTURE_2D, filter, GL_NEAREST);
    }
    TensorToTexture function;
    ASSERT_OK(function.configure(input.tensor(), texture, conversion));
    ASSERT_OK(function.run());
    ASSERT_TRUE(image.matches(texture, conversion));
  }
}

TEST_P(GlesTexture, IsWrittenBySeveralDispatches) {
  RandomGenerator random(1);
  const TestImage image{
      21, 35, 3, {.shape = {1, 21, 35, 3}, .layout = Layout::NHWC}, random_values(random, DataType::F32, 21 * 35 * 3)};
  TestTensor input(context(), image.info);
  input.write(image.values);
  const gles::Texture texture = make_texture(35, 21);
  const TensorToTextureInfo conversion{.flip_rows = true};
  Plan plan({.backend = Backend::Gles, .limits = {.groups_per_axis = 1, .storage_block_bytes = 512}});
  plan_tensor_to_texture({1, image.info}, conversion,
                         std::make_shared<GlesRunInputs>(GlesRunInputs{.texture = texture}), plan);
  const std::array<const Memory*, 2> slots{nullptr, Internals::state(input.tensor(), "input").memory.get()};
  Internals::device(context()).schedule(plan)->run(slots);
  EXPECT_TRUE(image.matches(texture, conversion));
}

TEST_P(GlesTexture, ChangesBetweenRunsWithoutAllocating) {
  const Tensor input = allocate_tensor(context(), {.shape = {1, 1, 1, 1}});
  const std::array textures{make_texture(1, 1), make_texture(1, 1)};
  TensorToTexture function;
  ASSERT_OK(function.configure(input, textures[0]));
  ASSERT_OK(function.run());
  ASSERT_OK(input.write(make_sequence(1)));
  const std::size_t initial_count = allocation_count();
  const bool ran = function.set_output(textures[1]).ok() && function.run().ok();
  EXPECT_EQ(allocation_count(), initial_count);
  EXPECT_TRUE(ran);
  EXPECT_EQ(read_texels(textures[0]), std::vector<float>({0, 0, 0, 1}));
  EXPECT_EQ(read_texels(textures[1]), std::vector<float>({1, 1, 1, 1}));
}

TEST_P(GlesTexture, RejectsATensorThatIsNotAnImage) {
  const auto validate = TensorToTexture::validate;
  const TensorInfo image{.shape = {1, 3, 2, 2}};
  EXPECT_OK(validate(image, {}, context()));
  for (const Dims& shape : {Dims{1, 5, 2, 2}, Dims{2, 3, 2, 2}, Dims{1, 3, 2}}) {
    EXPECT_FAILS(InvalidArgument, "one 2-D image of 1 to 4 channels", validate({.shape = shape}, {}, {}));
  }
  EXPECT_FAILS(Unsupported, "input is S64", validate({{1, 1, 2, 2}, DataType::S64}, {}, {}));
  EXPECT_FAILS(InvalidArgument, "finite", validate(image, {.scale = NAN}, {}));
  EXPECT_FAILS(InvalidArgument, "unknown value 3", validate(image, {static_cast<TextureFormat>(3)}, {}));
  EXPECT_FAILS(Unsupported, "at most 2048", validate({.shape = {1, 1, 1, 2049}}, {}, context()));
  EXPECT_FAILS(Unsupported, "only a GLES Context", validate(image, {}, *shared_context("threads")));
}

TEST_P(GlesTexture, RejectsATextureThatItCannotWrite) {
  TensorToTexture function;
  EXPECT_FAILS(NotReady, "not configured", function.set_output({}));
  ASSERT_OK(function.configure(allocate_tensor(context(), {.shape = {1, 1, 2, 3}}), make_texture(3, 2)));
  EXPECT_FAILS(InvalidArgument, "input is 3 wide and 2 high", function.set_output(make_texture(2, 3)));
  EXPECT_FAILS(InvalidArgument, "external", function.set_output({1, 3, 2, gles::TextureTarget::External}));
  const auto run_on = [&](GLuint name) {
    require(function.set_output({name, 3, 2}));
    return function.run();
  };
  EXPECT_FAILS(InvalidArgument, "no texture 999", run_on(999));
  EXPECT_FAILS(InvalidArgument, "is 4 wide and 2 high, not 3 and 2", run_on(make_texture(4, 2).name));
  EXPECT_FAILS(InvalidArgument, "configured for GL_RGBA8", run_on(make_texture(3, 2, GL_RGBA16F).name));
  std::array<GLuint, 2> names{};
  glGenTextures(2, names.data());
  glBindTexture(GL_TEXTURE_2D, names[0]);
  glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 3, 2, 0, GL_RGBA, GL_UNSIGNED_BYTE, nullptr);
  EXPECT_FAILS(InvalidArgument, "glTexStorage2D", run_on(names[0]));
  glBindTexture(GL_TEXTURE_3D, names[1]);
  EXPECT_FAILS(InvalidArgument, "not a 2-D texture", run_on(names[1]));
  EXPECT_OK(run_on(make_texture(3, 2).name));
  EXPECT_EQ(glGetError(), GLenum{GL_NO_ERROR});
}

}  // namespace
}  // namespace tarn::test
