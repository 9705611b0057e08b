// llvmpipe finishes a dispatch before it returns, so these tests check the GL calls as well as the results.

#include <array>
#include <future>

#include "runtime/internals.h"
#include "tests/gles/app.h"
#include "tests/gles/copies.h"
#include "tests/gles/gl_spy.h"
#include "tests/support/allocations.h"

namespace tarn::test {
namespace {

using namespace std::chrono_literals;

TARN_APP_SUITE(GlesOrdering, "shared", "shared_async", "borrowed");
TARN_APP_SUITE(GlesWorker, "shared");
TARN_APP_SUITE(GlesFence, "owned", "shared", "borrowed");

// Returns the GL calls that `call` makes. Those in the app's context have the prefix "app:".
std::string record_calls_with_app(const App& app, const std::function<Status()>& call) {
  GlSpy spy;
  spy.app_context = app.context();
  require(call());
  return spy.take_calls();
}

TEST_P(GlesOrdering, PutsARunBetweenTheAppsEarlierAndLaterCommands) {
  const Tensor input = allocate_tensor(context(), {.shape = {4}});
  const Tensor output = allocate_tensor(context(), {.shape = {4}});
  TensorShift copy = configure_copy(input, output);
  const auto expect = [&](const std::function<Status()>& call, const std::string& borrowed, const std::string& shared,
                          const char* then_app_waits = " fence flush app:server_wait") {
    const std::string expected_shared =
        "app:ALL app:fence app:flush " + shared + (GetParam() == "shared" ? then_app_waits : "");
    EXPECT_EQ(record_calls_with_app(*app, call), GetParam() == "borrowed" ? borrowed : expected_shared);
  };
  const auto run = [&] { return copy.run(); };
  expect(run, "app:dispatch", "dispatch", "");
  expect([&] { return gles::buffer_of(output).status(); }, "app:ALL app:ALL", "server_wait ALL");
  expect(run, "app:ALL app:dispatch app:ALL", "server_wait dispatch ALL");
  expect([&] { return output.write(make_sequence(4)); }, "app:ALL app:upload", "server_wait upload");

  const GLuint buffer = make_buffer(std::vector<std::byte>(40));
  ASSERT_OK(gles::import_buffer(output, {buffer, 4}));
  expect(run, "app:ALL app:copy app:dispatch app:ALL app:copy", "server_wait copy dispatch ALL copy");

  gles::TensorToTexture show;
  ASSERT_OK(show.configure(allocate_tensor(context(), {.shape = {1, 1, 1, 1}}), make_texture(1, 1)));
  expect([&] { return show.run(); }, "app:ALL app:dispatch app:ALL", "server_wait dispatch ALL");
}

// The app fills one slot while it draws from the other, and synchronizes only through the fences.
TEST_P(GlesOrdering, KeepsTwoFramesInFlight) {
  const GLuint ring = make_buffer(std::vector<std::byte>(8));
  const std::array textures{make_texture(1, 1), make_texture(1, 1)};
  std::array<gles::Fence, 2> fences;
  const Tensor input(context(), {.shape = {1, 4, 1, 1}, .type = DataType::QU8});
  const Tensor copied = allocate_tensor(context(), input.info());
  TensorShift copy = configure_copy(input, copied);
  gles::TensorToTexture show;
  ASSERT_OK(show.configure(copied, textures[0], {.scale = 1.0F / 255}));
  for (std::uint8_t frame = 0; frame < 12; ++frame) {
    const std::size_t slot = frame % 2;
    ASSERT_TRUE(get_value(fences[slot].wait(1min)));
    if (frame >= 2) {
      EXPECT_FLOAT_EQ(read_texels(textures[slot])[0], static_cast<float>(frame - 2) / 255);
    }
    glBufferSubData(GL_ARRAY_BUFFER, static_cast<GLintptr>(slot * 4), 1, &frame);
    GlSpy spy;
    ASSERT_OK(gles::import_buffer(input, {ring, slot * 4}));
    ASSERT_OK(show.set_output(textures[slot]));
    ASSERT_OK(copy.run());
    ASSERT_OK(show.run());
    ASSERT_OK(fences[slot].mark(context()));
    // The second frame allocates the staging buffer for its unaligned offset.
    if (frame < 2) continue;
    for (const char* stall : {"map", "finish", "client_wait"}) {
      EXPECT_EQ(spy.calls.find(stall), std::string::npos) << spy.calls;
    }
  }
}

TEST_P(GlesWorker, QueuesAfterTheRenderThreadsFence) {
  const GLuint buffer = make_buffer(std::as_bytes(std::span<const float>(make_sequence(4))));
  const Tensor input(context(), {.shape = {4}});
  const Tensor output = allocate_tensor(context(), {.shape = {4}});
  TensorShift copy = configure_copy(input, output);
  const GLuint result = get_value(gles::buffer_of(output)).name;
  GLsync filled = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
  glFlush();
  gles::Fence done;
  std::async(std::launch::async, [&] {
    EXPECT_EQ(record_calls_with_app(*app, [&] { return gles::queue_after(context(), filled); }), "server_wait ALL");
    EXPECT_FAILS(InvalidArgument, "not a GLsync", gles::queue_after(context(), nullptr));
    EXPECT_OK(gles::import_buffer(input, {buffer}));
    EXPECT_EQ(record_calls_with_app(*app, [&] { return copy.run(); }), "dispatch ALL");
    EXPECT_EQ(record_calls_with_app(*app, [&] { return done.mark(context()); }), "fence flush");
  }).get();
  ASSERT_TRUE(get_value(done.wait(1min)));
  EXPECT_EQ(read_buffer(result), read_buffer(buffer));
}

TEST_P(GlesFence, IsUnsignaledUntilTheGpuIsDone) {
  gles::Fence fence;
  EXPECT_TRUE(get_value(fence.poll()));
  ASSERT_OK(fence.mark(context()));
  GlSpy spy;
  spy.gpu_is_busy = true;
  EXPECT_FALSE(get_value(fence.poll()));
  EXPECT_FALSE(get_value(fence.wait(3us)));
  EXPECT_FALSE(get_value(fence.wait(-1s)));
  EXPECT_EQ(spy.take_calls(), "client_wait(0) client_wait(3000) client_wait(0)") << "and it switches no context";
  spy.gpu_is_busy = false;
  EXPECT_TRUE(get_value(fence.wait(std::chrono::nanoseconds::max())));
  spy.gpu_is_busy = true;
  EXPECT_TRUE(get_value(fence.poll()));
  ASSERT_OK(fence.mark(context()));
  EXPECT_FALSE(get_value(fence.poll()));
  ASSERT_OK(fence.mark(*shared_context("threads")));
  EXPECT_TRUE(get_value(fence.poll()));
}

TEST_P(GlesFence, IsMarkedAgainWithoutAllocating) {
  gles::Fence fence;
  ASSERT_OK(fence.mark(context()));
  const std::size_t initial_count = allocation_count();
  const bool done = fence.mark(context()).ok() && *fence.wait(1min);
  EXPECT_EQ(allocation_count(), initial_count);
  EXPECT_TRUE(done);
}

TEST_P(GlesFence, CanBeQueriedWhileAnotherThreadLocksTheContext) {
  gles::Fence fence;
  ASSERT_OK(fence.mark(context()));
  const Tensor tensor = allocate_tensor(context(), {.shape = {1}});
  Internals::state(tensor, "the tensor").memory->buffer->visit([&](std::byte*) {
    EXPECT_TRUE(std::async(std::launch::async, [&] { return get_value(fence.wait(1min)); }).get());
  });
}

}  // namespace
}  // namespace tarn::test
