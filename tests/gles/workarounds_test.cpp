// These tests replace the driver's GL_RENDERER and GL_VERSION strings, and check the GL calls that result.

#include "runtime/gles/workarounds.h"

#include <filesystem>

#include "core/shaders/embedded.h"
#include "runtime/gles/displays.h"
#include "tests/gles/app.h"
#include "tests/gles/copies.h"
#include "tests/gles/gl_spy.h"

namespace tarn::test {
namespace {

TARN_APP_SUITE(GlesWorkarounds, "owned", "shared", "borrowed");

// A GlSpy under which the driver identifies itself as a vendor's own.
class FakeDriver : public GlSpy {
 public:
  explicit FakeDriver(const char* fake_renderer, const char* fake_version = "OpenGL ES 3.1 v1.r32p1") {
    renderer = fake_renderer;
    version = fake_version;
  }

  // Returns take_calls() without the fence that a shared context creates in the app's context at every call.
  std::string take_own_calls() {
    std::string result = take_calls();
    constexpr std::string_view kAppFence = "ALL fence flush ";
    for (std::size_t offset = 0; (offset = result.find(kAppFence, offset)) != std::string::npos;) {
      result.erase(offset, kAppFence.size());
    }
    return result;
  }
};

int count_occurrences(std::string_view text, std::string_view word) {
  int count = 0;
  for (std::size_t offset = 0; (offset = text.find(word, offset)) != std::string_view::npos; ++offset) ++count;
  return count;
}

TEST_P(GlesWorkarounds, AreOffForMesaAndUnaffectedGpus) {
  for (const auto& [renderer, version] : {std::pair("Mali-G52 (Panfrost)", "OpenGL ES 3.1 Mesa 25.0.7"),
                                          {"ANGLE (ARM, Vulkan 1.3.0 (Mali-G78))", "OpenGL ES 3.1.0 (ANGLE 2.1)"},
                                          {"NVIDIA Tegra", "OpenGL ES 3.2 NVIDIA 580.159"}}) {
    FakeDriver driver(renderer, version);
    EXPECT_EQ(copy_sequence(create_test_context(), 9), make_sequence(9));
    EXPECT_TRUE(driver.shader_source.contains("readonly")) << renderer;
    for (const char* call : {"clear", "finish", "dispatch flush"})
      EXPECT_FALSE(driver.calls.contains(call)) << renderer;
  }
}

TEST_P(GlesWorkarounds, MaliClearsAFramebufferOnceAndKeepsTheAppsBindings) {
  GLuint framebuffer = 0;
  GLuint renderbuffer = 0;
  glGenFramebuffers(1, &framebuffer);
  glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
  glGenRenderbuffers(1, &renderbuffer);
  glBindRenderbuffer(GL_RENDERBUFFER, renderbuffer);
  for (const char* renderer : {"Mali-T860", "Mali-G52 MC2", "Immortalis-G720 MC12"}) {
    FakeDriver driver(renderer);
    const Context mali = create_test_context();
    EXPECT_EQ(count_occurrences(driver.take_calls(), "clear"), 1) << renderer;
    EXPECT_EQ(copy_sequence(mali, 9), make_sequence(9));
    EXPECT_FALSE(driver.calls.contains("clear"));
  }
  EXPECT_EQ(get_gl_integer(GL_DRAW_FRAMEBUFFER_BINDING), framebuffer);
  EXPECT_EQ(get_gl_integer(GL_RENDERBUFFER_BINDING), renderbuffer);
  for (GLuint name = 1; name < 100; ++name) EXPECT_EQ(glIsRenderbuffer(name) == GL_TRUE, name == renderbuffer);
  EXPECT_EQ(glGetError(), GLenum{GL_NO_ERROR});
}

TEST_P(GlesWorkarounds, MaliFinishesBeforeDeletingABuffer) {
  FakeDriver driver("Mali-G78");
  Tensor tensor = allocate_tensor(context(), {.shape = {4}});
  ASSERT_OK(configure_copy(tensor, allocate_tensor(context(), {.shape = {4}})).run());
  driver.records_deletions = true;
  driver.take_calls();
  tensor = {};
  EXPECT_TRUE(driver.calls.contains("finish delete")) << driver.calls;
}

TEST_P(GlesWorkarounds, MaliCompilesWithoutReadonly) {
  const FakeDriver driver("Mali-G71");
  EXPECT_EQ(copy_sequence(create_test_context(), 9), make_sequence(9));
  EXPECT_TRUE(driver.shader_source.contains("buffer"));
  EXPECT_FALSE(driver.shader_source.contains("readonly"));
  for (const EmbeddedShader& shader : embedded_shaders()) {
    EXPECT_FALSE(remove_readonly_qualifiers(std::string(shader.body)).contains("readonly")) << shader.name;
  }
}

TEST_P(GlesWorkarounds, AdrenoFlushesAfterEveryDispatchAndBarrier) {
  FakeDriver driver("Adreno (TM) 540");
  const Tensor output = allocate_tensor(context(), {.shape = {4}});
  TensorShift copy = configure_copy(allocate_tensor(context(), {.shape = {4}}), output);
  driver.take_calls();
  ASSERT_OK(copy.run());
  ASSERT_OK(copy.run());
  read_floats(output);
  EXPECT_EQ(driver.take_own_calls(), "dispatch flush STORAGE flush dispatch flush UPDATE flush map");
}

TEST_P(GlesWorkarounds, Adreno630FlushesEveryTenDispatches) {
  FakeDriver driver("Adreno (TM) 630");
  TensorShift copy =
      configure_copy(allocate_tensor(context(), {.shape = {4}}), allocate_tensor(context(), {.shape = {4}}));
  driver.take_calls();
  for (int run_count = 1; run_count <= 20; ++run_count) {
    ASSERT_OK(copy.run());
    EXPECT_EQ(driver.take_own_calls().contains("flush"), run_count % 10 == 0) << run_count;
  }
}

TEST_P(GlesWorkarounds, PowerVrCreatesFencesOnlyWithASurface) {
  FakeDriver driver("PowerVR B-Series BXM-8-256");
  gles::Fence fence;
  ASSERT_OK(fence.mark(context()));
  EXPECT_TRUE(driver.take_calls().ends_with("fence flush"));
  if (has_egl_extension(eglGetCurrentDisplay(), "EGL_KHR_surfaceless_context")) {
    eglMakeCurrent(eglGetCurrentDisplay(), EGL_NO_SURFACE, EGL_NO_SURFACE, app->context());
    ASSERT_OK(fence.mark(create_test_context()));
    EXPECT_EQ(driver.calls.contains("finish"), GetParam() != "owned") << "the app's context has no surface";
  }
  EXPECT_TRUE(get_value(fence.wait(std::chrono::minutes(1))));
  EXPECT_EQ(driver.surfaceless_fence_count, 0);
}

TEST_P(GlesWorkarounds, PowerVrRogueStoresNoProgramBinaries) {
  if (get_gl_integer(GL_NUM_PROGRAM_BINARY_FORMATS) == 0) GTEST_SKIP() << "this driver has no program binaries";
  std::string root = testing::TempDir() + "tarn-XXXXXX";
  ASSERT_NE(mkdtemp(root.data()), nullptr);
  const auto stores_binary = [&](const char* renderer) {
    const FakeDriver driver(renderer);
    EXPECT_EQ(copy_sequence(create_test_context({.program_cache = root}), 9), make_sequence(9));
    return !std::filesystem::is_empty(root);
  };
  EXPECT_FALSE(stores_binary("PowerVR Rogue GE8320"));
  EXPECT_TRUE(stores_binary("PowerVR B-Series BXM-8-256"));
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace tarn::test
