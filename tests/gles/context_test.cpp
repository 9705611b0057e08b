#include <EGL/egl.h>
#include <GLES3/gl31.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <latch>

#include "runtime/internals.h"
#include "tests/gles/app.h"
#include "tests/gles/copies.h"
#include "tests/gles/gl_spy.h"
#include "tests/support/contexts.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(GlesContext, std::vector<std::string>{"gles"});

Result<Context> create_test_context() { return Context::create({.backend = Backend::Gles}); }

void expect_app_state_unchanged(const App& app) {
  const EGLenum api = eglQueryAPI();
  GLuint buffer = 0;
  glGenBuffers(1, &buffer);
  glBindBuffer(GL_SHADER_STORAGE_BUFFER, buffer);
  glEnable(0);
  {
    const Context owned = get_value(create_test_context());
    EXPECT_TRUE(app.is_current());
    EXPECT_EQ(copy_sequence(owned, 9), make_sequence(9));
    EXPECT_OK(owned.sync());
    GlSpy spy;
    spy.error = GL_OUT_OF_MEMORY;
    EXPECT_FALSE(owned.sync().ok());
  }
  ASSERT_TRUE(app.is_current());
  EXPECT_EQ(eglQueryAPI(), api);
  EXPECT_EQ(glGetError(), GLenum{GL_INVALID_ENUM}) << "the app's pending error is preserved";
  GLint bound = 0;
  glGetIntegerv(GL_SHADER_STORAGE_BUFFER_BINDING, &bound);
  EXPECT_EQ(static_cast<GLuint>(bound), buffer);
}

TEST_P(GlesContext, RestoresTheCallersContext) {
  const App app;
  ASSERT_TRUE(app.is_current());
  expect_app_state_unchanged(app);
}

TEST_P(GlesContext, RestoresADesktopGlContext) {
  const App app(EGL_OPENGL_API);
  if (!app.is_current()) GTEST_SKIP() << "this driver has no desktop OpenGL";
  expect_app_state_unchanged(app);
}

TEST_P(GlesContext, LeavesNoneCurrentIfThereWasNone) {
  EXPECT_EQ(copy_sequence(context(), 5), make_sequence(5));
  EXPECT_EQ(eglGetCurrentContext(), EGL_NO_CONTEXT);
}

TEST_P(GlesContext, RunsWhileAnotherThreadReadsAStridedInput) {
  const Tensor input = allocate_tensor(context(), {.shape = {4096}, .strides = {2}});
  TensorShift copy = configure_copy(input, allocate_tensor(context(), {.shape = {4096}}));
  ASSERT_OK(copy.run());
  std::future<void> reader = std::async(std::launch::async, [&] {
    for (int iteration = 0; iteration < 500; ++iteration) read_floats(input);
  });
  while (reader.wait_for(std::chrono::seconds(0)) != std::future_status::ready) ASSERT_OK(copy.run());
  reader.get();
}

TEST_P(GlesContext, OutlivesTheThreadAndHandlesThatCreatedIt) {
  const Mapping mapping = std::async(std::launch::async, [] {
                            const Tensor tensor = allocate_tensor(get_value(create_test_context()), {.shape = {3}});
                            require(tensor.write(make_sequence(3)));
                            return get_value(tensor.map());
                          }).get();
  EXPECT_EQ(mapping.as<float>()[2], 3);
}

TEST_P(GlesContext, FailsInAForkedChildAndIsSafeToDestroyThere) {
  std::optional<Context> inherited = get_value(create_test_context());
  Tensor tensor = allocate_tensor(*inherited, {.shape = {4}});
  TensorShift copy = configure_copy(tensor, allocate_tensor(*inherited, {.shape = {4}}));
  std::optional<Mapping> mapping = get_value(allocate_tensor(*inherited, {.shape = {4}}).map());
  gles::Fence fence;
  ASSERT_OK(fence.mark(*inherited));

  // Another thread holds the context's lock during the fork.
  std::latch is_locked(1);
  std::latch has_forked(1);
  std::future<void> holder = std::async(std::launch::async, [&] {
    Internals::device(*inherited).run_locked([&] {
      is_locked.count_down();
      has_forked.wait();
    });
  });
  is_locked.wait();
  const pid_t child = fork();
  if (child == 0) {
    constexpr unsigned kTimeoutSeconds = 60;
    alarm(kTimeoutSeconds);
    const bool is_rejected = failed(copy.run(), StatusCode::NotReady, "fork()") &&
                             failed(fence.poll(), StatusCode::NotReady, "fork()") &&
                             failed(create_test_context(), StatusCode::Unavailable, "fork()");
    mapping.reset();
    fence = {};
    copy = {};
    tensor = {};
    inherited.reset();
    _exit(is_rejected ? 0 : 1);
  }
  has_forked.count_down();
  holder.get();
  int wait_status = -1;
  ASSERT_EQ(waitpid(child, &wait_status, 0), child);
  EXPECT_EQ(wait_status, 0);
  EXPECT_OK(copy.run());
}

TEST(GlesDisplay, ReportsWhyNoDisplayIsAvailable) {
  GlSpy spy;
  spy.rejects_displays = true;
  EXPECT_FAILS(Unavailable, "no EGL display", create_test_context());
  EXPECT_FAILS(Unavailable, "default display: ", create_test_context());
}

TEST_P(GlesContext, UsesAPbufferWhereTheDriverNeedsOne) {
  GlSpy spy;
  spy.hidden_extension = "EGL_KHR_surfaceless_context";
  const Context owned = get_value(create_test_context());
  EXPECT_TRUE(spy.take_calls().starts_with("pbuffer pbuffer")) << "the first is the DisplaySentinel";
  EXPECT_EQ(copy_sequence(owned, 5), make_sequence(5));
}

TEST_P(GlesContext, PrefersAGpuOnALaterDisplay) {
  if (get_property(context(), "EGL display") != "surfaceless") GTEST_SKIP() << "this driver has no second display";
  GlSpy spy;
  spy.renderer = "llvmpipe (LLVM 15)";
  spy.default_display_renderer = "Mali-G52";
  const Context owned = get_value(create_test_context());
  EXPECT_EQ(get_property(owned, "renderer"), "Mali-G52");
  EXPECT_EQ(get_property(owned, "software renderer"), "no");
  spy.renderer = spy.default_display_renderer = "llvmpipe (LLVM 15)";
  EXPECT_EQ(get_property(get_value(create_test_context()), "software renderer"), "yes");
}

TEST_P(GlesContext, ReportsItsEffectiveLimits) {
  const Context& lowered = *shared_context("gles_guaranteed");
  EXPECT_EQ(get_property(lowered, "invocations per group"), "128");
  EXPECT_EQ(get_property(lowered, "block offset alignment"), "256");
  EXPECT_GE(std::stoll(get_property(context(), "storage block bytes")), 1 << 27);
  EXPECT_TRUE(get_property(context(), "version").starts_with("OpenGL ES 3."));
}

}  // namespace
}  // namespace tarn::test
