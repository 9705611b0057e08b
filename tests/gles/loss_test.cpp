// llvmpipe never loses a context, so GlSpy simulates the loss.

#include "runtime/gles/gl.h"
#include "tests/gles/app.h"
#include "tests/gles/copies.h"
#include "tests/gles/gl_spy.h"

namespace tarn::test {
namespace {

TARN_APP_SUITE(GlesLoss, "owned", "shared", "borrowed");

// The ways in which a driver reports a loss.
enum class LossReport { GlError, ResetStatus, EglError };

TEST_P(GlesLoss, IsAStatusFromEveryCallAndANewContextWorks) {
  for (const LossReport report : {LossReport::GlError, LossReport::ResetStatus, LossReport::EglError}) {
    // Tarn neither makes a borrowed context current nor queries its reset status.
    if (GetParam() == "borrowed" && report != LossReport::GlError) continue;
    if (report == LossReport::ResetStatus && !has_gl_extension("GL_EXT_robustness")) continue;
    app.emplace(EGL_OPENGL_ES_API, report == LossReport::ResetStatus);
    SCOPED_TRACE(static_cast<int>(report));
    {
      const Context lost = create_test_context();
      const Tensor input = allocate_tensor(lost, {.shape = {4}});
      const Tensor output = allocate_tensor(lost, {.shape = {4}});
      TensorShift copy = configure_copy(input, output);
      gles::Fence fence;
      ASSERT_OK(copy.run());
      ASSERT_OK(fence.mark(lost));
      const Mapping mapping = get_value(allocate_tensor(lost, {.shape = {4}}).map());

      GlSpy spy;
      spy.persistent_error = report == LossReport::GlError ? kContextLost : 0;
      spy.reset_after = report == LossReport::ResetStatus ? 0 : -1;
      spy.egl_error = report == LossReport::EglError ? EGL_CONTEXT_LOST : 0;
      std::vector<float> values(4);
      EXPECT_FAILS(DeviceError, "context was lost", fence.wait(std::chrono::minutes(1)));
      EXPECT_FAILS(DeviceError, "context was lost", fence.poll());
      EXPECT_FAILS(DeviceError, "context was lost", copy.run());
      EXPECT_FAILS(DeviceError, "context was lost", output.read(values));
      EXPECT_FAILS(DeviceError, "context was lost", input.write(values));
      EXPECT_FAILS(DeviceError, "context was lost", input.map());
      EXPECT_FAILS(DeviceError, "context was lost", Tensor(lost, {.shape = {4}}).allocate());
      EXPECT_FAILS(DeviceError, "context was lost", fence.mark(lost));
      EXPECT_FAILS(DeviceError, "context was lost", lost.sync());
    }
    EXPECT_TRUE(app->is_current());
    app.emplace();
    EXPECT_EQ(copy_sequence(create_test_context(), 9), make_sequence(9));
  }
}

TEST_P(GlesLoss, IsSeenWhenItEndsAWait) {
  if (GetParam() == "borrowed" || !has_gl_extension("GL_EXT_robustness"))
    GTEST_SKIP() << "the context does not report resets";
  app.emplace(EGL_OPENGL_ES_API, true);
  const Tensor tensor = allocate_tensor(create_test_context(), {.shape = {4}});
  const Context other = create_test_context();
  std::vector<float> values(4);
  GlSpy spy;
  spy.reset_after = 1;
  EXPECT_FAILS(DeviceError, "context was lost", tensor.read(values));
  spy.reset_after = 1;
  EXPECT_FAILS(DeviceError, "context was lost", other.sync());
}

TEST_P(GlesLoss, OfMemoryIsAStatusAndBothContextsWork) {
  const TensorInfo huge{.shape = {1 << 20, 1 << 17}};
  if (!huge.validate().ok()) GTEST_SKIP() << "a 32-bit system cannot describe such a tensor";
  ASSERT_OK(context().sync());
  const int initial_count = count_gl_objects();
  EXPECT_FAILS(OutOfMemory, "the GPU is out of memory", Tensor(context(), huge).allocate());
  EXPECT_EQ(count_gl_objects(), initial_count);
  EXPECT_EQ(glGetError(), GLenum{GL_NO_ERROR});
  EXPECT_EQ(copy_sequence(context(), 9), make_sequence(9));
  EXPECT_EQ(copy_sequence(create_test_context(), 9), make_sequence(9));
}

TEST_P(GlesLoss, OfMemoryAtAnyGlCallIsAStatus) {
  int failures = 0;
  for (int checks = 0;; ++checks) {
    const Context gles_context = create_test_context();
    GlSpy spy;
    spy.error = GL_OUT_OF_MEMORY;
    spy.checks_before_error = checks;
    const Tensor input(gles_context, {.shape = {4}});
    const Tensor output(gles_context, {.shape = {4}});
    TensorShift copy;
    std::vector<float> values(4);
    const std::vector<std::function<Status()>> steps{[&] { return input.allocate(); },
                                                     [&] { return output.allocate(); },
                                                     [&] { return copy.configure(input, output); },
                                                     [&] { return input.write(make_sequence(4)); },
                                                     [&] { return copy.run(); },
                                                     [&] { return output.read(values); }};
    for (const auto& step : steps) {
      const Status status = step();
      if (status.ok()) continue;
      ++failures;
      EXPECT_FAILS(OutOfMemory, "out of memory", status);
      ASSERT_OK(step());
    }
    EXPECT_EQ(values, make_sequence(4));
    if (spy.error != 0) break;
  }
  EXPECT_GE(failures, 6);
}

}  // namespace
}  // namespace tarn::test
