// An app's whole loop, on the GPU: frame texture, tensor, pooling, and a texture that the app draws.
//
//   camera_loop [DIRECTORY]    caches compiled shaders in DIRECTORY
//
// It has no window or camera, so it draws to a pbuffer and generates its own frames: a red square that moves.

#include <EGL/egl.h>
#include <GLES3/gl31.h>
#include <tarn/gles.h>
#include <tarn/tarn.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <stdexcept>
#include <vector>

#include "../check.h"

namespace {

constexpr int kFrameSide = 448;
constexpr int kTensorSide = 224;
constexpr int kScreenSide = 56;
constexpr int kFrameCount = 7;

// The functions from here to draw_result() simulate the app's existing renderer and camera.

bool open_screen() {
  constexpr EGLenum kMesaSurfaceless = 0x31DD;
  EGLDisplay display = eglGetDisplay(EGL_DEFAULT_DISPLAY);
  if (eglInitialize(display, nullptr, nullptr) == EGL_FALSE) {
    using GetDisplay = EGLDisplay (*)(EGLenum, void*, const EGLint*);
    const auto get = reinterpret_cast<GetDisplay>(eglGetProcAddress("eglGetPlatformDisplayEXT"));
    if (get != nullptr) display = get(kMesaSurfaceless, nullptr, nullptr);
    eglInitialize(display, nullptr, nullptr);
  }
  const std::array<EGLint, 7> config_attributes{
      EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RED_SIZE, 8, EGL_NONE};
  const std::array<EGLint, 3> version{EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
  const std::array<EGLint, 5> size{EGL_WIDTH, kScreenSide, EGL_HEIGHT, kScreenSide, EGL_NONE};
  EGLConfig config = nullptr;
  EGLint config_count = 0;
  eglChooseConfig(display, config_attributes.data(), &config, 1, &config_count);
  EGLSurface screen = eglCreatePbufferSurface(display, config, size.data());
  EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, version.data());
  return config_count == 1 && eglMakeCurrent(display, screen, screen, context) == EGL_TRUE;
}

tarn::gles::Texture make_texture(int side) {
  tarn::gles::Texture texture{.width = side, .height = side};
  glGenTextures(1, &texture.name);
  glBindTexture(GL_TEXTURE_2D, texture.name);
  glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, side, side);
  return texture;
}

// The square moves along the top of the image, by its own width.
void capture_frame(const tarn::gles::Texture& camera, int frame) {
  constexpr int kSquare = kFrameSide / kFrameCount;
  std::vector<std::array<std::uint8_t, 4>> pixels(kFrameSide * kFrameSide);
  for (int y = 0; y < kSquare; ++y) {
    for (int x = 0; x < kSquare; ++x) pixels[(y * kFrameSide) + (frame * kSquare) + x][0] = 255;
  }
  glBindTexture(GL_TEXTURE_2D, camera.name);
  glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, kFrameSide, kFrameSide, GL_RGBA, GL_UNSIGNED_BYTE, pixels.data());
}

void use_drawing_program() {
  const GLuint program = glCreateProgram();
  const auto attach = [&](GLenum stage, const char* source) {
    const GLuint shader = glCreateShader(stage);
    glShaderSource(shader, 1, &source, nullptr);
    glCompileShader(shader);
    glAttachShader(program, shader);
  };
  attach(GL_VERTEX_SHADER, R"(#version 310 es
    out vec2 position;
    void main() {
      position = vec2(gl_VertexID & 1, gl_VertexID >> 1);
      gl_Position = vec4(position * 2.0 - 1.0, 0, 1);
    })");
  attach(GL_FRAGMENT_SHADER, R"(#version 310 es
    precision mediump float;
    uniform sampler2D result;
    in vec2 position;
    out vec4 color;
    void main() { color = texture(result, position); })");
  glLinkProgram(program);
  glUseProgram(program);
}

// Returns whether the screen shows that frame's square, and not the previous frame's.
bool draw_result(const tarn::gles::Texture& result, int frame) {
  glBindTexture(GL_TEXTURE_2D, result.name);
  glDrawArrays(GL_TRIANGLE_STRIP, 0, 4);
  std::array<std::array<std::uint8_t, 4>, kScreenSide> top_row{};
  glReadPixels(0, kScreenSide - 1, kScreenSide, 1, GL_RGBA, GL_UNSIGNED_BYTE, top_row.data());
  for (int x = 0; x < kScreenSide; ++x) {
    if ((top_row[static_cast<std::size_t>(x)][0] > 128) != (x * kFrameCount / kScreenSide == frame)) return false;
  }
  return true;
}

void wait_for_fence(const tarn::gles::Fence& fence) {
  const tarn::Result<bool> is_signaled = fence.wait(std::chrono::seconds(10));
  check(is_signaled.status());
  if (!*is_signaled) throw std::runtime_error("the GPU did not finish within 10 s");
}

// Each frame in flight has its own result texture and fence.
struct Slot {
  tarn::gles::Texture result = make_texture(kScreenSide);
  tarn::gles::Fence fence;
};

class Pipeline {
 public:
  Pipeline(const tarn::Context& context, const tarn::gles::Texture& result) : context_(context) {
    const tarn::Tensor image(context, {.shape = {1, kTensorSide, kTensorSide, 3}, .layout = tarn::Layout::NHWC});
    const tarn::Tensor pooled(context, {.shape = {1, kScreenSide, kScreenSide, 3}, .layout = tarn::Layout::NHWC});
    check(image.allocate());
    check(pooled.allocate());
    check(convert_.configure(image, {.sources = {.host = false, .texture_2d = true}}));
    check(pool_.configure(image, pooled, {.type = tarn::PoolingType::Average, .size = {4, 4}, .stride = {4, 4}}));
    check(show_.configure(pooled, result, {.scale = 1.0F / 255, .flip_rows = true}));
  }

  // Queues the frame's work, and allocates nothing.
  void submit(const tarn::gles::Texture& camera, Slot& slot) {
    check(convert_.set_frame(tarn::TextureFrame{camera}).status());
    check(convert_.run());
    check(camera_fence_.mark(context_));
    check(pool_.run());
    check(show_.set_output(slot.result));
    check(show_.run());
    check(slot.fence.mark(context_));
  }

  // Call this before the camera texture changes. SurfaceTexture.updateTexImage() waits only for the app's own context,
  // so it would recycle a frame that Tarn's context still reads.
  void wait_until_camera_is_read() const { wait_for_fence(camera_fence_); }

 private:
  tarn::Context context_;
  tarn::gles::Fence camera_fence_;
  tarn::FrameToTensor convert_;
  tarn::PoolingLayer pool_;
  tarn::gles::TensorToTexture show_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (!open_screen()) {
    std::cerr << "there is no EGL display with OpenGL ES 3\n";
    return 1;
  }
  use_drawing_program();
  std::array<Slot, 2> slots;
  const tarn::gles::Texture camera = make_texture(kFrameSide);
  capture_frame(camera, 0);

  const auto start = std::chrono::steady_clock::now();
  const auto context =
      tarn::gles::create_context(tarn::gles::ContextMode::SharedAsync, {.program_cache = argc > 1 ? argv[1] : ""});
  check(context.status());
  Pipeline pipeline(*context, slots[0].result);
  pipeline.submit(camera, slots[0]);
  wait_for_fence(slots[0].fence);
  const std::chrono::duration<double, std::milli> startup_time = std::chrono::steady_clock::now() - start;

  // The GPU processes one frame while the app draws the previous one.
  for (int frame = 1; frame < kFrameCount; ++frame) {
    pipeline.wait_until_camera_is_read();
    capture_frame(camera, frame);
    pipeline.submit(camera, slots[static_cast<std::size_t>(frame % 2)]);

    // A renderer that must not block would call poll(), and draw its last result again.
    const Slot& previous = slots[static_cast<std::size_t>((frame - 1) % 2)];
    wait_for_fence(previous.fence);
    if (!draw_result(previous.result, frame - 1)) {
      std::cerr << "frame " << frame - 1 << " did not reach the screen\n";
      return 1;
    }
  }
  std::cout << "Drew " << kFrameCount - 1 << " frames. The first was ready after " << startup_time.count() << " ms.\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
