// Context, Tensor and Function: the objects that hold a device, memory and a plan.

#include <algorithm>

#include "tarn/pooling.h"
#include "tarn/tensor_shift.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"

namespace tarn::test {
namespace {

using Floats = std::vector<float>;

TARN_CONTEXT_SUITE(ContextHandle, every_context_name());
TARN_CONTEXT_SUITE(TensorHandle, backend_context_names());
TARN_CONTEXT_SUITE(FunctionHandle, backend_context_names());

const Context& get_cpu_context() { return *shared_context("threads"); }

Tensor make_tensor(const Context& context, const Dims& shape, const Floats& values) {
  Tensor tensor(context, {shape});
  require(tensor.allocate());
  require(tensor.write(values));
  return tensor;
}

Floats read_floats(const Tensor& tensor) {
  Floats values(tensor.info().shape.elements());
  require(tensor.read(values));
  return values;
}

TEST(ContextOptions, AreChecked) {
  EXPECT_FAILS(InvalidArgument, "threads is -1", Context::create({.threads = -1}));
  EXPECT_FAILS(InvalidArgument, "threads is 257", Context::create({.threads = 257}));
  EXPECT_FAILS(InvalidArgument, "unknown value 5", Context::create({static_cast<Backend>(5)}));
}

TEST(ContextOptions, GlesNeverFallsBack) {
  const Result<Context>& gles = shared_context("gles");
  if (gles.ok()) {
    EXPECT_EQ(gles->backend(), Backend::Gles);
  } else {
    EXPECT_FAILS(Unavailable, build_has_gles() ? "GL" : "gles=1", gles);
    EXPECT_THROW(static_cast<void>(*gles), std::bad_optional_access);
  }
}

TEST_P(ContextHandle, CopiesAreTheSameDevice) {
  const Context second = get_value(Context::create(context_options(GetParam())));
  Context copy = second;
  EXPECT_TRUE(copy == second);
  copy = context();
  EXPECT_FALSE(copy == second);
  EXPECT_EQ(second.backend(), context_options(GetParam()).backend);
  EXPECT_FALSE(second.properties().empty());
  EXPECT_OK(second.sync());
}

TEST_P(TensorHandle, AllocateZeroesOnceAndCopiesShareTheMemory) {
  const Tensor tensor(context(), {{3}});
  const std::vector<Tensor> copies{tensor};
  EXPECT_FALSE(tensor.has_memory());
  require(copies[0].allocate());
  EXPECT_TRUE(tensor.has_memory());
  EXPECT_EQ(read_floats(tensor), Floats(3, 0));
  require(tensor.write(Floats{1, 2, 3}));
  require(tensor.allocate());
  EXPECT_EQ(read_floats(copies[0]), (Floats{1, 2, 3}));
}

std::vector<std::byte> pack_elements(DataType type, const std::vector<double>& values) {
  std::vector<std::byte> bytes;
  for (const double value : values) {
    for (std::size_t i = 0; i < element_size(type); ++i)
      bytes.push_back(static_cast<std::byte>(encode(type, value) >> (8 * i)));
  }
  return bytes;
}

TEST_P(TensorHandle, WriteAndReadSkipGapsAndBorders) {
  for (const std::size_t seed : sample(300, 20)) {
    RandomGenerator random(seed);
    TensorInfo info{{}, kAllTypes.at(seed % kAllTypes.size()), random.pick({Layout::NCHW, Layout::NHWC})};
    for (std::int64_t rank = random.integer(0, 6); rank > 0; --rank) info.shape.push_back(random.size(1, 5));
    const TestTensor memory(context(), random_placement(random, info), random.pick({Guard::Front, Guard::Back}));
    const std::vector<double> values = random_values(random, info.type, info.shape.elements());
    const std::vector<std::byte> bytes = pack_elements(info.type, values);
    require(memory.tensor().write(bytes));
    ASSERT_TRUE(identical(memory.read(), values)) << describe(memory.info());
    ASSERT_TRUE(memory.unchanged_outside());
    std::vector<std::byte> read_back(bytes.size());
    require(memory.tensor().read(read_back));
    ASSERT_TRUE(read_back == bytes) << describe(memory.info());
  }
}

TEST_P(TensorHandle, RejectsRangesOfAnotherTypeOrSize) {
  const Tensor tensor = make_tensor(context(), {2}, {1, 2});
  Floats three(3, 9);
  EXPECT_FAILS(InvalidArgument, "has 2 elements", tensor.write(three));
  EXPECT_FAILS(InvalidArgument, "has 2 elements", tensor.read(three));
  EXPECT_FAILS(InvalidArgument, "size is 0 bytes", tensor.write(Floats{}));
  EXPECT_FAILS(InvalidArgument, "that of S32, but the tensor is F32", tensor.write(std::array<std::int32_t, 2>{}));
  EXPECT_EQ(read_floats(tensor), (Floats{1, 2}));
  EXPECT_EQ(three, Floats(3, 9));
}

TEST_P(TensorHandle, ErrorsNameTheMissingStep) {
  Floats values(2);
  const Tensor unallocated(context(), {{2}});
  EXPECT_FAILS(NotReady, "not allocated", unallocated.write(values));
  EXPECT_FAILS(NotReady, "not allocated", unallocated.read(values));
  EXPECT_FAILS(NotReady, "not allocated", unallocated.map());
  for (const auto& [tensor, cause] : {std::pair{Tensor(), "empty handle"}, {Tensor(context(), {{0}}), "positive"}}) {
    EXPECT_FALSE(tensor.has_memory());
    for (const Status& status :
         {tensor.allocate(), tensor.import_memory(values), tensor.write(values), tensor.read(values),
          tensor.map().status(), tensor.view({{1}}).status(), tensor.view({0}, {1}).status()}) {
      EXPECT_FAILS(InvalidArgument, cause, status);
    }
  }
}

TEST_P(TensorHandle, AMappingAliasesTheMemoryAndKeepsItAlive) {
  Tensor tensor = make_tensor(context(), {3}, {1, 2, 3});
  get_value(tensor.map()).as<float>()[1] = 7;
  EXPECT_EQ(read_floats(tensor), (Floats{1, 7, 3}));
  const Mapping mapping = get_value(tensor.map());
  tensor = {};
  EXPECT_TRUE(std::ranges::equal(mapping.as<const float>(), Floats{1, 7, 3}));
  EXPECT_EQ(mapping.as<std::byte>().size(), 12U);
  EXPECT_TRUE(mapping.as<std::int32_t>().empty());
}

TEST_P(TensorHandle, AViewSharesMemoryThatIsAllocatedLater) {
  const Tensor base(context(), {{2, 3}});
  const Tensor column = get_value(base.view({0, 1}, {2, 1}));
  const Tensor element = get_value(column.view({1, 0}, {1, 1}));
  EXPECT_FAILS(InvalidArgument, "a view has no memory of its own", column.allocate());
  require(base.allocate());
  require(column.write(Floats{5, 6}));
  EXPECT_EQ(read_floats(get_value(base.view({{6}}))), (Floats{0, 5, 0, 0, 6, 0}));
  EXPECT_EQ(read_floats(element), Floats{6});
}

TEST_P(TensorHandle, AViewStaysWithinTheMemory) {
  const Tensor base(context(), {{2, 4}, DataType::F16});
  EXPECT_FAILS(InvalidArgument, "does not lie in", base.view({1, 0}, {2, 4}));
  EXPECT_FAILS(InvalidArgument, "needs 18 bytes", base.view({.shape = {8}, .type = DataType::F16, .offset = 1}));
  EXPECT_FAILS(InvalidArgument, "wider type", base.view({{2}, DataType::F32}));
  EXPECT_OK(base.view({{16}, DataType::QU8}));
}

TEST_P(TensorHandle, OnlyTheCpuUsesTheCallersMemory) {
  const Tensor tensor = make_tensor(context(), {2}, {1, 2});
  Floats external{3, 4};
  const Status status = tensor.import_memory(external);
  EXPECT_TRUE(on_cpu() ? succeeded(status) : failed(status, StatusCode::Unsupported, "write(), map()"));
  external[0] = 5;
  EXPECT_EQ(read_floats(tensor), on_cpu() ? external : (Floats{1, 2}));
}

TEST(ImportedMemory, IsValidatedAndAFailureKeepsTheOldMemory) {
  const Tensor tensor = make_tensor(get_cpu_context(), {2}, {1, 2});
  Floats external(3);
  std::array<std::int32_t, 2> integers{};
  EXPECT_FAILS(InvalidArgument, "it has 4 bytes", tensor.import_memory(std::span(external).first(1)));
  EXPECT_FAILS(InvalidArgument, "too small", tensor.import_memory(std::span<float>()));
  EXPECT_FAILS(InvalidArgument, "not aligned",
               tensor.import_memory(std::as_writable_bytes(std::span(external)).subspan(1)));
  EXPECT_FAILS(InvalidArgument, "that of S32", tensor.import_memory(integers));
  EXPECT_FAILS(InvalidArgument, "a view", get_value(tensor.view({{1}})).import_memory(external));
  EXPECT_EQ(read_floats(tensor), (Floats{1, 2}));
}

TEST(ImportedMemory, StaysConstAndAllocateLeavesIt) {
  const Tensor tensor(get_cpu_context(), {{2}});
  const Floats external{3, 4};
  require(tensor.import_memory(external));
  EXPECT_FAILS(InvalidArgument, "const", tensor.write(Floats{0, 0}));
  EXPECT_FAILS(InvalidArgument, "const", tensor.map());
  EXPECT_EQ(read_floats(tensor), external);
  require(tensor.allocate());
  require(tensor.write(Floats{5, 6}));
  EXPECT_EQ(external, (Floats{3, 4}));
}

TEST(ImportedMemory, MayBeTheTensorsOwn) {
  const Tensor tensor = make_tensor(get_cpu_context(), {2}, {1, 2});
  const std::span<float> external = get_value(tensor.map()).as<float>();
  require(tensor.import_memory(external));
  EXPECT_EQ(read_floats(tensor), (Floats{1, 2}));
}

TEST_P(FunctionHandle, MovesWithItsConfiguration) {
  const Tensor output = make_tensor(context(), {2}, {0, 0});
  std::vector<TensorShift> functions(2);
  EXPECT_EQ(functions[0].describe(), "not configured");
  EXPECT_EQ(functions[0].workspace_bytes(), 0U);
  require(functions[0].configure(make_tensor(context(), {2}, {1, 2}), output));
  functions[1] = std::move(functions[0]);
  EXPECT_FAILS(NotReady, "TensorShift: not configured", functions[0].run());
  IFunction& moved = functions[1];
  require(moved.run());
  EXPECT_EQ(read_floats(output), (Floats{1, 2}));
}

TEST_P(FunctionHandle, OnGlesRejectsAMappedTensor) {
  const Tensor input = make_tensor(context(), {2}, {1, 2});
  const Tensor output = make_tensor(context(), {2}, {0, 0});
  TensorShift shift;
  require(shift.configure(input, output));
  {
    const Mapping mapping = get_value(input.map());
    const Status status = shift.run();
    EXPECT_TRUE(on_cpu() ? succeeded(status) : failed(status, StatusCode::NotReady, "map"));
  }
  require(shift.run());
  EXPECT_EQ(read_floats(output), (Floats{1, 2}));
}

TEST_P(FunctionHandle, ASharedWorkspaceIsChecked) {
  const Tensor input = make_tensor(context(), {1, 1, 4}, {1, 2, 4, 3});
  const Tensor output = make_tensor(context(), {1, 1, 3}, {0, 0, 0});
  PoolingLayer layer;
  EXPECT_FAILS(NotReady, "not configured", layer.share_workspace(input));
  require(layer.configure(input, output, {.size = {2}, .plan = PoolingPlan::Staged}));
  const TensorInfo workspace_info{{layer.workspace_bytes()}, DataType::QU8};
  const Tensor workspace(context(), workspace_info);
  const Context other = get_value(Context::create({.threads = 1}));
  EXPECT_FAILS(InvalidArgument, "too small", layer.share_workspace(Tensor(context(), {{1}})));
  EXPECT_FAILS(InvalidArgument, "different context", layer.share_workspace(Tensor(other, workspace_info)));
  EXPECT_FAILS(InvalidArgument, "is a view", layer.share_workspace(get_value(workspace.view(workspace_info))));

  require(layer.share_workspace(workspace));
  EXPECT_FAILS(NotReady, "the workspace is not allocated", layer.run());
  require(workspace.allocate());
  require(layer.run());
  EXPECT_EQ(read_floats(output), (Floats{2, 4, 4}));
}

// Views may be interleaved, but configure() must reject two that share an element.
TEST(FunctionOverlap, IsNeverMissed) {
  const Tensor memory(get_cpu_context(), {{200}});
  RandomGenerator random(4);
  int interleaved = 0;
  for (int remaining = sampling() ? 300 : 20'000; remaining > 0; --remaining) {
    const Dims shape{random.integer(1, 3), random.integer(1, 3)};
    const auto make_random_view = [&] {
      return TensorInfo{.shape = shape,
                        .strides = {random.pick({1, 4, 6, 12}), random.integer(1, 4)},
                        .offset = random.integer(0, 8)};
    };
    const std::array infos{make_random_view(), make_random_view()};
    if (!infos[0].validate().ok() || !infos[1].validate().ok()) continue;
    if (!TensorShift().configure(get_value(memory.view(infos[0])), get_value(memory.view(infos[1]))).ok()) continue;
    const std::vector<std::size_t> read = get_element_offsets(infos[0]);
    const std::vector<std::size_t> written = get_element_offsets(infos[1]);
    ASSERT_TRUE(std::ranges::find_first_of(read, written) == read.end())
        << describe(infos[0]) << " and " << describe(infos[1]);
    interleaved += static_cast<int>(read.front() < written.back() && written.front() < read.back());
  }
  EXPECT_GT(interleaved, 0);
}

}  // namespace
}  // namespace tarn::test
