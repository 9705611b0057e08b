// llvmpipe computes correct results without barriers, so these tests check the GL calls.

#include <array>

#include "runtime/scheduler/gles_barriers.h"
#include "tarn/fill_border.h"
#include "tests/gles/copies.h"
#include "tests/gles/gl_spy.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"

namespace tarn::test {
namespace {

// The reference model tracks each buffer's hazards as flags, which a barrier clears.
TEST(GlesBarrierTracker, RequestsABarrierExactlyWhenThereIsAHazard) {
  constexpr std::size_t kBufferCount = 6;
  using Flags = std::array<bool, kBufferCount>;
  Flags read{};
  Flags written{};
  Flags hidden_from_host{};
  std::array<BufferHistory, kBufferCount> histories{};
  BarrierTracker tracker;
  RandomGenerator random(2);
  for (int step = 0; step < 2000; ++step) {
    const auto input = static_cast<std::size_t>(random.integer(0, kBufferCount - 1));
    const auto output = static_cast<std::size_t>(random.integer(0, kBufferCount - 1));
    if (random.chance(0.3)) {
      ASSERT_EQ(tracker.record_host_access(histories[input]), hidden_from_host[input]) << step;
      if (hidden_from_host[input]) hidden_from_host = {};
      continue;
    }
    const bool hazard = written[input] || written[output] || read[output];
    const std::array<GlesBinding, 2> uses{{{.slot = 0}, {.slot = 1, .written = true}}};
    ASSERT_EQ(tracker.record_pass(uses, std::array{&histories[input], &histories[output]}), hazard) << step;
    if (hazard) read = written = {};
    read[input] = written[output] = hidden_from_host[output] = true;
  }
}

class GlesBarriers : public ContextTest {
 protected:
  static Tensor create_tensor() { return allocate_tensor(context(), {.shape = {8}}); }
};
INSTANTIATE_TEST_SUITE_P(, GlesBarriers, testing::Values("gles"), parameter_name);

std::string record_calls(IFunction& function) {
  GlSpy spy;
  require(function.run());
  return spy.take_calls();
}

TEST_P(GlesBarriers, FollowHazardsAcrossFunctionsAndRuns) {
  const Tensor a = create_tensor();
  const Tensor b = create_tensor();
  const Tensor c = create_tensor();
  TensorShift a_to_b = configure_copy(a, b);
  TensorShift a_to_c = configure_copy(a, c);
  TensorShift b_to_new = configure_copy(b, create_tensor());
  TensorShift c_to_new = configure_copy(c, create_tensor());
  TensorShift new_to_c = configure_copy(create_tensor(), c);
  EXPECT_EQ(record_calls(a_to_b), "dispatch");
  EXPECT_EQ(record_calls(a_to_c), "dispatch") << "a read after a read";
  EXPECT_EQ(record_calls(b_to_new), "STORAGE dispatch") << "a read after a write";
  EXPECT_EQ(record_calls(c_to_new), "dispatch") << "that barrier covered this write too";
  EXPECT_EQ(record_calls(new_to_c), "STORAGE dispatch") << "a write after a read";
  EXPECT_EQ(record_calls(new_to_c), "STORAGE dispatch") << "a write after a write";
}

TEST_P(GlesBarriers, FollowAViewsBuffer) {
  const Tensor base = allocate_tensor(context(), {.shape = {16}});
  TensorShift into_view = configure_copy(create_tensor(), get_value(base.view({8}, {8})));
  TensorShift from_base = configure_copy(base, allocate_tensor(context(), {.shape = {16}}));
  EXPECT_EQ(record_calls(into_view), "dispatch");
  EXPECT_EQ(record_calls(from_base), "STORAGE dispatch");
}

TEST_P(GlesBarriers, DoNotSeparateTheDispatchesOfOneKernel) {
  FillBorder fill;
  ASSERT_OK(fill.configure(allocate_tensor(context(), {.shape = {1, 1, 4, 4}, .border = {{1, 1}, {1, 1}}}), {}));
  EXPECT_EQ(record_calls(fill), "dispatch dispatch dispatch dispatch");
}

TEST_P(GlesBarriers, PrecedeHostAccessToShaderWrites) {
  const Tensor input = create_tensor();
  const Tensor output = create_tensor();
  TensorShift copy = configure_copy(input, output);
  GlSpy spy;
  ASSERT_OK(copy.run());
  ASSERT_OK(input.write(make_sequence(8)));
  read_floats(output);
  read_floats(output);
  EXPECT_EQ(spy.take_calls(), "dispatch upload UPDATE map map");
  ASSERT_OK(copy.run());
  ASSERT_OK(output.write(make_sequence(8)));
  EXPECT_EQ(spy.take_calls(), "STORAGE dispatch UPDATE upload");
  ASSERT_OK(copy.run());
  ASSERT_OK(output.map());
  EXPECT_EQ(spy.take_calls(), "STORAGE dispatch UPDATE map");
}

}  // namespace
}  // namespace tarn::test
