// Tests of EGL and GL rules that affect apps on phones, but seldom on llvmpipe.

#include <EGL/egl.h>
#include <EGL/eglext.h>

#include <algorithm>
#include <array>

#include "runtime/gles/displays.h"
#include "runtime/gles/gl.h"
#include "tarn/frame.h"
#include "tests/gles/app.h"
#include "tests/gles/copies.h"
#include "tests/gles/gl_spy.h"

// This header needs the types of GLES3/gl31.h.
#include <GLES2/gl2ext.h>

namespace tarn::test {
namespace {

TARN_APP_SUITE(GlesDriverRules, "shared", "borrowed");

// Returns the first device's display, which can be terminated because the other tests' contexts use a different one.
EGLDisplay get_spare_display() {
  const auto query = get_egl_function<PFNEGLQUERYDEVICESEXTPROC>("eglQueryDevicesEXT");
  const auto get = get_egl_function<PFNEGLGETPLATFORMDISPLAYEXTPROC>("eglGetPlatformDisplayEXT");
  EGLDeviceEXT device = nullptr;
  EGLint count = 0;
  if (query == nullptr || get == nullptr || query(1, &device, &count) == EGL_FALSE || count == 0) return EGL_NO_DISPLAY;
  EGLDisplay display = get(EGL_PLATFORM_DEVICE_EXT, device, nullptr);
  return display == eglGetCurrentDisplay() ? EGL_NO_DISPLAY : display;
}

// Creates several contexts, so that one is likely to reuse a handle that Tarn had. The last is left current.
std::array<EGLContext, 4> start_renderer(EGLDisplay display) {
  constexpr std::array<EGLint, 3> kVersion{EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
  eglInitialize(display, nullptr, nullptr);
  std::array<EGLContext, 4> contexts{};
  for (EGLContext& egl_context : contexts)
    egl_context = eglCreateContext(display, nullptr, EGL_NO_CONTEXT, kVersion.data());
  eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, contexts.back());
  return contexts;
}

void stop_renderer(EGLDisplay display) {
  eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
  eglTerminate(display);
}

TEST_P(GlesDriverRules, ATerminatedDisplayIsALossAndKeepsTheAppsNewContexts) {
  EGLDisplay display = get_spare_display();
  if (display == EGL_NO_DISPLAY || start_renderer(display).back() == EGL_NO_CONTEXT) {
    GTEST_SKIP() << "this driver has no second display";
  }
  std::optional<Context> stale = create_test_context();
  Tensor tensor = allocate_tensor(*stale, {.shape = {4}});
  gles::Fence fence;
  ASSERT_OK(fence.mark(*stale));
  ASSERT_OK(stale->sync());
  stop_renderer(display);

  const std::array<EGLContext, 4> contexts = start_renderer(display);
  {
    const Context fresh = create_test_context();
    EXPECT_FAILS(DeviceError, "context was lost", fence.poll());
    EXPECT_FAILS(DeviceError, "context was lost", tensor.write(make_sequence(4)));
    tensor = {};
    fence = {};
    stale.reset();
    EXPECT_EQ(copy_sequence(fresh, 9), make_sequence(9));
  }
  for (EGLContext egl_context : contexts)
    EXPECT_TRUE(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, egl_context));
  stop_renderer(display);
}

TEST_P(GlesDriverRules, TheAppKeepsItsContextAfterItDestroysItsSurface) {
  if (!has_egl_extension(eglGetCurrentDisplay(), "EGL_KHR_surfaceless_context")) GTEST_SKIP() << "it needs a surface";
  ASSERT_OK(context().sync());
  eglDestroySurface(eglGetCurrentDisplay(), eglGetCurrentSurface(EGL_DRAW));
  EXPECT_OK(context().sync());
  EXPECT_EQ(eglGetCurrentContext(), app->context());
}

TEST_P(GlesDriverRules, AnUnsignaledFenceStillReportsALoss) {
  gles::Fence fence;
  ASSERT_OK(fence.mark(context()));
  GlSpy spy;
  spy.gpu_is_busy = true;
  spy.egl_error = EGL_CONTEXT_LOST;
  spy.persistent_error = GetParam() == "borrowed" ? kContextLost : 0;
  EXPECT_FAILS(DeviceError, "context was lost", context().sync());
  EXPECT_FAILS(DeviceError, "context was lost", fence.poll());
  spy.egl_error = 0;
}

TEST_P(GlesDriverRules, AFloatTextureMustBeCompleteToBeWritten) {
  GlSpy spy;
  spy.hidden_extension = "GL_OES_texture_float_linear";
  const Tensor input = allocate_tensor(context(), {.shape = {1, 1, 1, 1}});
  ASSERT_OK(input.write(make_sequence(1, 7)));
  const gles::Texture texture = make_texture(1, 1, GL_RGBA32F);
  gles::TensorToTexture show;
  ASSERT_OK(show.configure(input, texture, {.format = gles::TextureFormat::Rgba32F}));
  for (const GLenum filter : {GL_TEXTURE_MAG_FILTER, GL_TEXTURE_MIN_FILTER}) {
    EXPECT_FAILS(InvalidArgument, "GL_NEAREST", show.run());
    glTexParameteri(GL_TEXTURE_2D, filter, GL_NEAREST);
  }
  ASSERT_OK(show.run());
  EXPECT_EQ(read_texels(texture), std::vector<float>({7, 7, 7, 1}));
}

TEST_P(GlesDriverRules, RejectsADepthTextureAsAFrame) {
  FrameToTensor convert;
  ASSERT_OK(convert.configure(allocate_tensor(context(), {.shape = {1, 1, 2, 2}}),
                              {.sources = {.host = false, .texture_2d = true}}));
  ASSERT_OK(convert.set_frame(TextureFrame{make_texture(2, 2, GL_DEPTH_COMPONENT16)}));
  EXPECT_FAILS(InvalidArgument, "holds depths", convert.run());
}

TEST_P(GlesDriverRules, AHostFrameFlushesTheAppAtMostOnce) {
  FrameToTensor convert;
  ASSERT_OK(convert.configure(allocate_tensor(context(), {.shape = {1, 3, 2, 2}}), {.upload_bytes = 64}));
  const std::array<std::uint8_t, 24> bytes{};
  ASSERT_OK(convert.set_frame(Frame{.format = PixelFormat::I420, .width = 4, .height = 4, .planes = {{{bytes}}}},
                              {.crop = Rect{0, 0, 2, 2}}));
  GlSpy spy;
  ASSERT_OK(convert.run());
  EXPECT_EQ(spy.take_calls(),
            std::string(GetParam() == "shared" ? "ALL fence flush " : "") + "upload upload upload dispatch");
}

TEST_P(GlesDriverRules, HostFramesAlternateBetweenTwoUploadBuffers) {
  const Tensor output = allocate_tensor(context(), {.shape = {1, 1, 1, 1}});
  FrameToTensor convert;
  ASSERT_OK(convert.configure(output, {.upload_bytes = 64}));
  GlSpy spy;
  std::vector<int> buffers;
  for (std::uint8_t level = 1; level <= 3; ++level) {
    const std::array bytes{level};
    ASSERT_OK(convert.set_frame(Frame{.format = PixelFormat::Grey, .width = 1, .height = 1, .planes = {{{bytes}}}}));
    ASSERT_OK(convert.run());
    buffers.push_back(spy.upload_buffer);
    EXPECT_NEAR(read_floats(output)[0], level, 0.01);
  }
  EXPECT_NE(buffers[0], buffers[1]);
  EXPECT_EQ(buffers[0], buffers[2]);
}

TEST_P(GlesDriverRules, WorksAndValidatesBesideANoErrorContext) {
  if (!has_egl_extension(eglGetCurrentDisplay(), "EGL_KHR_create_context_no_error")) GTEST_SKIP() << "no KHR_no_error";
  for (const bool reports_resets : {false, has_gl_extension("GL_EXT_robustness")}) {
    app.emplace(EGL_OPENGL_ES_API, reports_resets, true);
    if (!app->is_current()) GTEST_SKIP() << "this driver cannot create such a context";
    const Context no_error = create_test_context();
    EXPECT_EQ(copy_sequence(no_error, 9), make_sequence(9));

    const Tensor input = allocate_tensor(no_error, {.shape = {1, 1, 1, 1}});
    gles::Texture volume{.width = 1, .height = 1};
    glGenTextures(1, &volume.name);
    glBindTexture(GL_TEXTURE_3D, volume.name);
    gles::TensorToTexture show;
    ASSERT_OK(show.configure(input, make_texture(1, 1)));
    EXPECT_OK(show.run());
    ASSERT_OK(show.set_output(volume));
    EXPECT_FAILS(InvalidArgument, "not a 2-D", show.run());
  }
}

TEST_P(GlesDriverRules, RunsOnlyWhileTheBorrowedContextsTransformFeedbackIsPaused) {
  TensorShift copy =
      configure_copy(allocate_tensor(context(), {.shape = {4}}), allocate_tensor(context(), {.shape = {4}}));
  const GLuint program = make_drawing_program();
  const char* const varying = "gl_Position";
  glTransformFeedbackVaryings(program, 1, &varying, GL_INTERLEAVED_ATTRIBS);
  glLinkProgram(program);
  glUseProgram(program);
  glBindBufferBase(GL_TRANSFORM_FEEDBACK_BUFFER, 0, make_buffer(std::vector<std::byte>(64)));
  glBeginTransformFeedback(GL_POINTS);
  ASSERT_EQ(glGetError(), GLenum{GL_NO_ERROR});
  if (GetParam() == "borrowed") {
    EXPECT_FAILS(NotReady, "transform feedback is active", copy.run());
    glPauseTransformFeedback();
  }
  EXPECT_OK(copy.run());
  glEndTransformFeedback();
}

TEST_P(GlesDriverRules, HostAccessFollowsAnImmutableBuffersStorageFlags) {
  if (!has_gl_extension("GL_EXT_buffer_storage")) GTEST_SKIP() << "no GL_EXT_buffer_storage";
  const auto import_storage = [&](GLbitfield flags) {
    GLuint name = 0;
    glGenBuffers(1, &name);
    glBindBuffer(GL_ARRAY_BUFFER, name);
    get_egl_function<PFNGLBUFFERSTORAGEEXTPROC>("glBufferStorageEXT")(GL_ARRAY_BUFFER, 20, make_sequence(5).data(),
                                                                      flags);
    const Tensor tensor(context(), {.shape = {3}});
    require(gles::import_buffer(tensor, {name, 4}));
    return tensor;
  };
  // LiteRT wraps an AHardwareBuffer with these flags.
  const Tensor mappable =
      import_storage(GL_MAP_READ_BIT | GL_MAP_WRITE_BIT | GL_MAP_PERSISTENT_BIT_EXT | GL_MAP_COHERENT_BIT_EXT);
  ASSERT_OK(mappable.write(make_sequence(3, 20)));
  const std::vector<float> expected{1, 20, 21, 22, 5};
  EXPECT_TRUE(
      std::ranges::equal(read_buffer(get_value(gles::buffer_of(mappable)).name), std::as_bytes(std::span(expected))));

  std::vector<float> values(3);
  EXPECT_OK(import_storage(GL_DYNAMIC_STORAGE_BIT_EXT).write(values));
  EXPECT_FAILS(InvalidArgument, "lack GL_MAP_WRITE_BIT", import_storage(GL_MAP_READ_BIT).write(values));
  EXPECT_FAILS(InvalidArgument, "lack GL_MAP_WRITE_BIT", import_storage(GL_MAP_READ_BIT).map());
  EXPECT_FAILS(InvalidArgument, "lack GL_MAP_READ_BIT", import_storage(GL_MAP_WRITE_BIT).read(values));
  const Tensor output = allocate_tensor(context(), {.shape = {3}});
  ASSERT_OK(configure_copy(import_storage(0), output).run());
  EXPECT_EQ(read_floats(output), make_sequence(3, 2));
}

TEST_P(GlesDriverRules, AnEglImageIsWritableWithImmutableStorage) {
  if (!has_gl_extension("GL_EXT_EGL_image_storage")) GTEST_SKIP() << "no GL_EXT_EGL_image_storage";
  const gles::Texture source = make_texture(1, 1);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): EGL takes the name as a pointer.
  auto* const client_buffer = reinterpret_cast<EGLClientBuffer>(std::uintptr_t{source.name});
  EGLImage image = eglCreateImage(eglGetCurrentDisplay(), app->context(), EGL_GL_TEXTURE_2D, client_buffer, nullptr);
  ASSERT_NE(image, EGL_NO_IMAGE);
  gles::Texture target{.width = 1, .height = 1};
  glGenTextures(1, &target.name);
  glBindTexture(GL_TEXTURE_2D, target.name);
  const Tensor input = allocate_tensor(context(), {.shape = {1, 1, 1, 1}});
  ASSERT_OK(input.write(make_sequence(1)));
  gles::TensorToTexture show;
  ASSERT_OK(show.configure(input, target));

  get_egl_function<PFNGLEGLIMAGETARGETTEXTURE2DOESPROC>("glEGLImageTargetTexture2DOES")(GL_TEXTURE_2D, image);
  EXPECT_FAILS(InvalidArgument, "glEGLImageTargetTexStorageEXT", show.run());
  get_egl_function<PFNGLEGLIMAGETARGETTEXSTORAGEEXTPROC>("glEGLImageTargetTexStorageEXT")(GL_TEXTURE_2D, image,
                                                                                          nullptr);
  EXPECT_OK(show.run());
  EXPECT_EQ(read_texels(target), std::vector<float>({1, 1, 1, 1}));
  eglDestroyImage(eglGetCurrentDisplay(), image);
}

}  // namespace
}  // namespace tarn::test
