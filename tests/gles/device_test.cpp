#include <algorithm>
#include <sstream>

#include "core/error.h"
#include "core/shaders/embedded.h"
#include "runtime/gles/gl_context.h"
#include "runtime/gles/programs.h"
#include "runtime/internals.h"
#include "tests/gles/copies.h"
#include "tests/gles/gl_spy.h"
#include "tests/support/allocations.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(GlesDevice, std::vector<std::string>{"gles"});

TEST_P(GlesDevice, CompilesNothingWhenOnlySizesChange) {
  const Context owned = get_value(Context::create(context_options("gles")));
  GlSpy spy;
  TensorShift copy;
  for (const int width : {3, 5, 1001}) {
    ASSERT_OK(copy.configure(Tensor(owned, {.shape = {width, width}}), Tensor(owned, {.shape = {width, width}})));
    EXPECT_EQ(spy.take_calls(), width == 3 ? "compile" : "");
  }
}

TEST_P(GlesDevice, ValidatesWithoutCompiling) {
  const Context owned = get_value(Context::create(context_options("gles")));
  GlSpy spy;
  EXPECT_OK(TensorShift::validate({.shape = {4}}, {.shape = {4}}, owned));
  EXPECT_EQ(spy.take_calls(), "");
}

TEST_P(GlesDevice, RunsWithoutAllocating) {
  TensorShift copy =
      configure_copy(allocate_tensor(context(), {.shape = {99}}), allocate_tensor(context(), {.shape = {99}}));
  // The driver may finish compiling at the first dispatch.
  ASSERT_OK(copy.run());
  const std::size_t initial_count = allocation_count();
  const Status status = copy.run();
  EXPECT_EQ(allocation_count(), initial_count);
  EXPECT_OK(status);
}

TEST_P(GlesDevice, RejectsAMappedTensorUntilItsLastMappingIsDestroyed) {
  const Tensor input = allocate_tensor(context(), {.shape = {4}});
  const Tensor output = allocate_tensor(context(), {.shape = {4}});
  TensorShift copy = configure_copy(input, output);
  {
    const Mapping outer = get_value(input.map());
    ASSERT_OK(input.map());
    ASSERT_OK(input.write(make_sequence(4)));
    EXPECT_EQ(outer.as<float>()[3], 4);
    EXPECT_EQ(read_floats(input), make_sequence(4));
    EXPECT_FAILS(NotReady, "reads is mapped", copy.run());
  }
  {
    const Mapping mapping = get_value(output.map());
    EXPECT_FAILS(NotReady, "writes is mapped", copy.run());
  }
  EXPECT_EQ(read_floats(output), std::vector<float>(4));
  ASSERT_OK(copy.run());
  EXPECT_EQ(read_floats(output), make_sequence(4));
}

TEST_P(GlesDevice, ReportsDriverErrorsAndRecovers) {
  const Tensor tensor(context(), {.shape = {4}});
  GlSpy spy;
  spy.error = GL_OUT_OF_MEMORY;
  EXPECT_FAILS(OutOfMemory, "cannot allocate 16 bytes", tensor.allocate());
  EXPECT_FALSE(tensor.has_memory());
  ASSERT_OK(tensor.allocate());
  TensorShift copy = configure_copy(tensor, allocate_tensor(context(), {.shape = {4}}));
  spy.error = GL_INVALID_VALUE;
  EXPECT_FAILS(DeviceError, "GL error 0x0501", copy.run());
  spy.error = 0x0507;
  EXPECT_FAILS(DeviceError, "context was lost", context().sync());
  EXPECT_OK(copy.run());
}

TEST_P(GlesDevice, ReportsContentsThatWereLostInAMapping) {
  const Tensor input = allocate_tensor(context(), {.shape = {4}});
  TensorShift copy = configure_copy(input, allocate_tensor(context(), {.shape = {4}}));
  GlSpy spy;
  spy.corrupts_mapped_contents = true;
  ASSERT_OK(input.map());
  EXPECT_FAILS(DeviceError, "lost a tensor's contents", copy.run());
}

TEST_P(GlesDevice, ReportsAShaderThatTheDriverRejectsAndTriesAgain) {
  const Context owned = get_value(Context::create(context_options("gles")));
  GlSpy spy;
  spy.corrupts_shaders = true;
  EXPECT_FAILS(DeviceError, "cannot compile tensor_shift.comp [ALIGNED=1]",
               TensorShift().configure(Tensor(owned, {.shape = {4}}), Tensor(owned, {.shape = {4}})));
  spy.corrupts_shaders = false;
  EXPECT_EQ(copy_sequence(owned, 4), make_sequence(4));
}

TEST_P(GlesDevice, RejectsAKernelThatDoesNotMatchItsShader) {
  Device& device = Internals::device(context());
  const auto prepare = [&](const ShaderVariant& variant) {
    Plan plan(device.target());
    plan.add("step", GlesKernel{variant, {{.uniforms = {1}}}});
    return catch_as_status("test", [&] {
      device.check_limits(plan);
      device.schedule(plan);
    });
  };
  EXPECT_FAILS(Unsupported, "does not list the variant 'ALIGNED=2'", prepare({"tensor_shift", {"ALIGNED=2"}}));
  EXPECT_FAILS(Unsupported, "does not list", prepare({"tensor_shift"}));
  EXPECT_FAILS(Unsupported, "absent.comp", prepare({"absent"}));
  EXPECT_FAILS(DeviceError, "bytes of parameters", prepare({"fill_border"}));
}

std::vector<ShaderVariant> list_variants() {
  std::vector<ShaderVariant> variants;
  for (const EmbeddedShader& shader : embedded_shaders()) {
    for (const std::string_view defines : shader.variants) {
      ShaderVariant& variant = variants.emplace_back(ShaderVariant{std::string(shader.name)});
      std::istringstream words{std::string(defines)};
      for (std::string define; words >> define;) variant.defines.push_back(define);
    }
  }
  return variants;
}

TEST_P(GlesDevice, LinksEveryVariantWithinTheGuaranteedLimits) {
  const OpenedContext opened = open_owned_context();
  const CurrentContext current(*opened.context);
  ProgramCache programs(opened);
  const std::vector<ShaderVariant> variants = list_variants();
  ASSERT_GE(variants.size(), 3U);
  for (const std::size_t index : sample(variants.size(), 3)) {
    SCOPED_TRACE(variants[index].shader + testing::PrintToString(variants[index].defines));
    const GLuint program = programs.get(variants[index]).name;
    std::array<GLint, 3> group{};
    GLint blocks = 0;
    glGetProgramiv(program, GL_COMPUTE_WORK_GROUP_SIZE, group.data());
    glGetProgramInterfaceiv(program, GL_SHADER_STORAGE_BLOCK, GL_ACTIVE_RESOURCES, &blocks);
    check_gl("describe a program");
    EXPECT_LE(group[0] * group[1] * group[2], kGlesGroupSize);
    EXPECT_LE(blocks, GlesLimits{}.storage_blocks);
  }
}

}  // namespace
}  // namespace tarn::test
