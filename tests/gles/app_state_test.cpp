// Checks that Tarn's calls leave the app's context, bindings and objects unchanged.

#include <array>
#include <future>

#include "runtime/gles/gl.h"
#include "tarn/frame.h"
#include "tarn/pooling.h"
#include "tests/gles/app.h"
#include "tests/gles/copies.h"
#include "tests/gles/gl_spy.h"

namespace tarn::test {
namespace {

TARN_APP_SUITE(GlesAppState, "owned", "shared", "shared_async", "borrowed");
TARN_APP_SUITE(GlesSharing, "shared", "borrowed");
TARN_APP_SUITE(GlesBorrowed, "borrowed");

// Binds its own objects to every binding point that Tarn might change, and draws with them.
class Renderer {
 public:
  explicit Renderer(std::uint8_t red) : red_(red) {
    glUseProgram(make_drawing_program());
    const std::vector<std::byte> zeros(1024);
    for (GLuint i = 0; i < 3; ++i) glBindBufferRange(GL_SHADER_STORAGE_BUFFER, i, make_buffer(zeros), 256 * i, 20 + i);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 3, make_buffer(zeros));
    for (const GLenum target : {GL_SHADER_STORAGE_BUFFER, GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER}) {
      glBindBuffer(target, make_buffer(zeros));
    }
    glBindImageTexture(0, make_texture(2, 2, GL_R32F).name, 0, GL_FALSE, 0, GL_READ_WRITE, GL_R32F);
    make_texture(1, 1);
    const std::array<std::uint8_t, 4> texel{red, 0, 0, 255};
    glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, texel.data());
    GLuint name = 0;
    glGenSamplers(1, &name);
    glBindSampler(0, name);
    glGenTextures(1, &name);
    if (has_gl_extension(kExternalTextureExtension)) glBindTexture(kExternalTexture, name);
    glActiveTexture(GL_TEXTURE3);
    glGenFramebuffers(1, &name);
    glBindFramebuffer(GL_FRAMEBUFFER, name);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, make_texture(4, 4).name, 0);
    state_ = query_state();
  }

  [[nodiscard]] testing::AssertionResult is_state_unchanged() const {
    if (const GLenum error = glGetError(); error != GL_NO_ERROR)
      return testing::AssertionFailure() << "error " << error;
    if (query_state() != state_) {
      return testing::AssertionFailure() << testing::PrintToString(query_state()) << " was "
                                         << testing::PrintToString(state_);
    }
    std::array<std::uint8_t, 4> pixel{};
    glClear(GL_COLOR_BUFFER_BIT);
    glDrawArrays(GL_TRIANGLES, 0, 3);
    glReadPixels(1, 1, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, pixel.data());
    return testing::AssertionResult(pixel[0] == red_) << "it drew " << int{pixel[0]};
  }

 private:
  static std::vector<GLint64> query_state() {
    std::vector<GLint64> values;
    for (const GLenum name : {GL_CURRENT_PROGRAM, GL_SHADER_STORAGE_BUFFER_BINDING, GL_COPY_READ_BUFFER_BINDING,
                              GL_COPY_WRITE_BUFFER_BINDING, GL_ARRAY_BUFFER_BINDING, GL_ACTIVE_TEXTURE}) {
      values.push_back(get_gl_integer(name));
    }
    for (const GLenum name :
         {GL_SHADER_STORAGE_BUFFER_BINDING, GL_SHADER_STORAGE_BUFFER_START, GL_SHADER_STORAGE_BUFFER_SIZE,
          GL_IMAGE_BINDING_NAME, GL_IMAGE_BINDING_ACCESS, GL_IMAGE_BINDING_FORMAT}) {
      for (GLuint i = 0; i < 4; ++i) glGetInteger64i_v(name, i, &values.emplace_back());
    }
    for (const GLenum unit : {GL_TEXTURE0, GL_TEXTURE3}) {
      glActiveTexture(unit);
      values.insert(values.end(), {get_gl_integer(GL_TEXTURE_BINDING_2D), get_gl_integer(GL_SAMPLER_BINDING)});
      if (has_gl_extension(kExternalTextureExtension)) values.push_back(get_gl_integer(kExternalTextureBinding));
    }
    return values;
  }

  std::uint8_t red_;
  std::vector<GLint64> state_;
};

// Makes every kind of call, and renders after each.
void render_between_calls(const App& app, const std::function<Context()>& get_context, bool sharing, std::uint8_t red) {
  const gles::Texture texture = make_texture(2, 1);
  const GLuint buffer = make_buffer(std::vector<std::byte>(40));
  const Renderer renderer(red);
  const auto check_after = [&](const char* call, const Status& status) {
    EXPECT_OK(status) << call;
    ASSERT_TRUE(app.is_current()) << call;
    EXPECT_TRUE(renderer.is_state_unchanged()) << call;
  };
  {
    const Context context = get_context();
    check_after("create", {});
    const Tensor input(context, {.shape = {1, 1, 2, 4}});
    const Tensor output(context, {.shape = {1, 1, 1, 2}});
    check_after("allocate", input.allocate());
    check_after("import", sharing ? gles::import_buffer(output, {buffer, 4}) : output.allocate());
    PoolingLayer pool;
    check_after("configure",
                pool.configure(input, output, {.type = PoolingType::Max, .size = {2, 2}, .stride = {2, 2}}));
    check_after("write", input.write(make_sequence(8, red)));
    check_after("run", pool.run());
    check_after("map", input.map().status());
    if (sharing) {
      gles::TensorToTexture show;
      check_after("configure a texture", show.configure(output, texture));
      check_after("write a texture", show.run());
      FrameToTensor convert;
      check_after("configure a frame", convert.configure(input, {.sources = {.host = false, .texture_2d = true}}));
      check_after("set a frame", convert.set_frame(TextureFrame{texture}).status());
      check_after("sample a texture", convert.run());
      check_after("export", gles::buffer_of(input).status());
      EXPECT_FALSE(gles::import_buffer(output, {buffer, 36}).ok());
      check_after("a rejected import", {});
    }
    gles::Fence fence;
    check_after("mark", fence.mark(context));
    check_after("wait", fence.wait(std::chrono::minutes(1)).status());
    check_after("sync", context.sync());
    EXPECT_EQ(read_floats(output), std::vector<float>({red + 5.0F, red + 7.0F}));
  }
  check_after("destroy", {});
}

TEST_P(GlesAppState, IsUnchanged) {
  render_between_calls(*app, [] { return create_test_context(); }, GetParam() != "owned", 9);
}

TEST_P(GlesAppState, IsUnchangedOnSeveralRenderThreads) {
  std::vector<std::future<void>> threads;
  for (const std::uint8_t red : {10, 20, 30}) {
    threads.push_back(std::async(std::launch::async, [red] {
      render_between_calls(App(), [] { return create_test_context(); }, GetParam() != "owned", red);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

TEST_P(GlesAppState, IsUnchangedWhileOtherThreadsUseTheSameContext) {
  if (GetParam() == "borrowed") GTEST_SKIP() << "a borrowed context is current on one thread";
  const Context& shared = context();
  std::future<void> worker = std::async(std::launch::async, [&] {
    for (int iteration = 0; iteration < 30; ++iteration) EXPECT_EQ(copy_sequence(shared, 50), make_sequence(50));
    EXPECT_EQ(eglGetCurrentContext(), EGL_NO_CONTEXT);
  });
  std::future<void> second_renderer =
      std::async(std::launch::async, [&] { render_between_calls(App(), [&] { return shared; }, false, 7); });
  render_between_calls(*app, [&] { return shared; }, GetParam() != "owned", 5);
  worker.get();
  second_renderer.get();
}

TEST_P(GlesAppState, KeepsAnErrorThatTheAppHasNotReadYet) {
  EXPECT_EQ(copy_sequence(context(), 3), make_sequence(3));
  const auto expect_kept = [&](GLenum error) {
    EXPECT_EQ(copy_sequence(context(), 3), make_sequence(3));
    EXPECT_EQ(glGetError(), error);
    EXPECT_EQ(glGetError(), GLenum{GL_NO_ERROR});
  };
  glCullFace(0);
  expect_kept(GL_INVALID_ENUM);
  glViewport(0, 0, -1, -1);
  expect_kept(GL_INVALID_VALUE);
  glEndTransformFeedback();
  expect_kept(GL_INVALID_OPERATION);
}

// The share group outlives Tarn's context, so any object that Tarn does not delete is leaked.
TEST_P(GlesSharing, LeaksNoObjectOnAnyThread) {
  const GLuint buffer = make_buffer(std::vector<std::byte>(40));
  const int initial_count = count_gl_objects();
  for (const std::launch launch_policy : {std::launch::deferred, std::launch::async}) {
    auto copy = std::make_unique<TensorShift>();
    {
      const Context gles_context = create_test_context();
      const Tensor input(gles_context, {.shape = {4}});
      ASSERT_OK(gles::import_buffer(input, {buffer, 4}));
      *copy = configure_copy(input, allocate_tensor(gles_context, {.shape = {4}}));
    }
    ASSERT_OK(copy->run());
    EXPECT_GT(count_gl_objects(), initial_count);
    std::async(launch_policy, [&] { copy.reset(); }).get();
    EXPECT_EQ(count_gl_objects(), initial_count);
    EXPECT_TRUE(glIsBuffer(buffer));
  }
}

TEST_P(GlesSharing, NeedsTheAppsContextAtCreation) {
  EXPECT_FAILS(InvalidArgument, "unknown value 9", gles::create_context(static_cast<gles::ContextMode>(9)));
  app->release();
  EXPECT_FAILS(NotReady, "no EGL context is current", gles::create_context(mode()));
}

TEST_P(GlesBorrowed, RejectsADesktopContext) {
  app.emplace(EGL_OPENGL_API);
  if (!app->is_current()) GTEST_SKIP() << "this driver has no desktop OpenGL";
  EXPECT_FAILS(Unavailable, "not OpenGL ES 3.1", gles::create_context(mode()));
}

TEST_P(GlesBorrowed, FollowsTheAppsContextToAnotherThread) {
  const Context& borrowed = context();
  app->release();
  EXPECT_FAILS(NotReady, "not current on this thread", borrowed.sync());
  std::async(std::launch::async, [&] {
    app->make_current();
    EXPECT_EQ(copy_sequence(borrowed, 5), make_sequence(5));
    app->release();
  }).get();
}

TEST_P(GlesBorrowed, CleansUpAfterAnotherThreadAtTheNextCall) {
  const Tensor kept = allocate_tensor(context(), {.shape = {4}});
  Tensor dropped = allocate_tensor(context(), {.shape = {4}});
  const GLuint name = get_value(gles::buffer_of(dropped)).name;
  std::optional<Mapping> mapping = get_value(kept.map());
  mapping->as<float>()[0] = 3;
  std::async(std::launch::async, [&] {
    dropped = {};
    mapping.reset();
  }).get();
  EXPECT_EQ(read_floats(kept)[0], 3);
  EXPECT_FALSE(glIsBuffer(name));
}

TEST_P(GlesBorrowed, DoesNotRecreateADeletedBufferThatTheAppHadBound) {
  Tensor tensor = allocate_tensor(context(), {.shape = {4}});
  const GLuint name = get_value(gles::buffer_of(tensor)).name;
  glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 1, name);
  tensor = {};
  EXPECT_FALSE(glIsBuffer(name));
  EXPECT_EQ(glGetError(), GLenum{GL_NO_ERROR});
}

TEST_P(GlesBorrowed, DoesNotModifyANewContextWithTheOldHandle) {
  std::optional<Tensor> stale_tensor = allocate_tensor(create_test_context(), {.shape = {4}});
  const GLuint name = get_value(gles::buffer_of(*stale_tensor)).name;
  GlSpy spy;
  EGLContext old_handle = app->context();
  app.emplace();
  spy.current_context = old_handle;
  GLuint sampler = 0;
  glGenSamplers(1, &sampler);
  while (glIsBuffer(name) == GL_FALSE) make_buffer(std::vector<std::byte>(16));
  const int initial_count = count_gl_objects();
  EXPECT_FAILS(DeviceError, "context was lost", stale_tensor->write(make_sequence(4)));
  stale_tensor.reset();
  EXPECT_EQ(count_gl_objects(), initial_count);
}

// GL would sample these textures as black, without an error.
TEST_P(GlesSharing, RejectsATextureThatItCannotSample) {
  FrameToTensor convert;
  ASSERT_OK(convert.configure(allocate_tensor(context(), {.shape = {1, 1, 2, 2}}),
                              {.sources = {.host = false, .texture_2d = true}}));
  ASSERT_OK(convert.set_frame(TextureFrame{make_texture(2, 2, GL_RGBA8UI)}));
  EXPECT_FAILS(InvalidArgument, "holds integers", convert.run());
  gles::Texture mipmapped{.width = 2, .height = 2};
  glGenTextures(1, &mipmapped.name);
  glBindTexture(GL_TEXTURE_2D, mipmapped.name);
  glTexStorage2D(GL_TEXTURE_2D, 2, GL_RGBA8, 2, 2);
  ASSERT_OK(convert.set_frame(TextureFrame{mipmapped}));
  EXPECT_OK(convert.run());
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_BASE_LEVEL, 1);
  EXPECT_FAILS(InvalidArgument, "base level", convert.run());
}

}  // namespace
}  // namespace tarn::test
