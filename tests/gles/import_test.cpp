#include <algorithm>
#include <cstring>

#include "tarn/pooling.h"
#include "tests/gles/app.h"
#include "tests/gles/copies.h"
#include "tests/gles/gl_spy.h"
#include "tests/support/allocations.h"
#include "tests/support/random.h"
#include "tests/support/values.h"

namespace tarn::test {
namespace {

TARN_APP_SUITE(GlesImport, "shared", "borrowed");

using Bytes = std::vector<std::byte>;

GLuint make_float_buffer(const std::vector<float>& values) { return make_buffer(std::as_bytes(std::span(values))); }

std::vector<float> read_buffer_floats(GLuint buffer) {
  const Bytes bytes = read_buffer(buffer);
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

Tensor import_tensor(const Context& context, const TensorInfo& info, const gles::Buffer& buffer) {
  Tensor tensor(context, info);
  require(gles::import_buffer(tensor, buffer));
  return tensor;
}

// Half of the offsets are multiples of 16 bytes, which shaders can bind in place.
std::size_t random_offset(RandomGenerator& random, std::size_t min_offset, DataType type) {
  const std::size_t alignment = random.chance(0.5) ? 16 : element_size(type);
  return (((min_offset + alignment - 1) / alignment) + static_cast<std::size_t>(random.integer(0, 20))) * alignment;
}

// The input and the output share one buffer, whose final bytes must equal those of the same memory on the CPU.
TEST_P(GlesImport, PoolsAtAnyOffsetAndChangesNoOtherByte) {
  const Context& cpu = *shared_context("threads");
  for (const std::size_t seed : sample(24, 3)) {
    RandomGenerator random(seed);
    const TensorInfo dense_info{.shape = {1, random.integer(2, 5), random.integer(2, 9), random.integer(2, 9)},
                                .type = random.pick({DataType::F32, DataType::F16, DataType::QU8}),
                                .layout = random.pick({Layout::NCHW, Layout::NHWC})};
    const PoolingInfo pooling{.type = PoolingType::Max, .size = {2, 2}, .stride = {1, 1}};
    const TensorInfo pooled = get_value(PoolingLayer::output_info(dense_info, pooling));
    const TensorInfo input_info = random.chance(0.5) ? dense_info : random_placement(random, dense_info);
    const TensorInfo output_info = random.chance(0.5) ? pooled : random_placement(random, pooled);
    const std::array tensors{Tensor(context(), input_info), Tensor(context(), output_info), Tensor(cpu, input_info),
                             Tensor(cpu, output_info)};
    PoolingLayer on_gpu;
    PoolingLayer on_cpu;
    ASSERT_OK(on_gpu.configure(tensors[0], tensors[1], pooling));
    ASSERT_OK(on_cpu.configure(tensors[2], tensors[3], pooling));
    for (int run = 0; run < 8; ++run) {
      const std::size_t input_offset = random_offset(random, 0, dense_info.type);
      const std::size_t output_offset = random_offset(random, input_offset + input_info.bytes(), dense_info.type);
      Bytes memory(output_offset + output_info.bytes() + random.pick<std::size_t>({0, 1, 7, 40}));
      SCOPED_TRACE(describe(input_info) + " to " + describe(output_info) +
                   testing::PrintToString(std::array{input_offset, output_offset}));
      // Bytes in this range form only normal, finite floats.
      for (std::byte& byte : memory) byte = static_cast<std::byte>(random.integer(4, 120));
      const GLuint buffer = make_buffer(memory);
      ASSERT_OK(gles::import_buffer(tensors[0], {buffer, input_offset}));
      ASSERT_OK(gles::import_buffer(tensors[1], {buffer, output_offset}));
      ASSERT_OK(tensors[2].import_memory(std::span(memory).subspan(input_offset)));
      ASSERT_OK(tensors[3].import_memory(std::span(memory).subspan(output_offset)));
      ASSERT_OK(on_gpu.run());
      ASSERT_OK(on_cpu.run());
      ASSERT_EQ(read_buffer(buffer), memory);
    }
  }
}

TEST_P(GlesImport, CopiesOnlyUnalignedMemory) {
  const GLuint buffer = make_float_buffer(make_sequence(13));
  const Tensor output = allocate_tensor(context(), {.shape = {3}});
  const auto needs_copy = [&](std::int64_t elements, std::size_t bytes) {
    TensorShift copy =
        configure_copy(import_tensor(context(), {.shape = {3}, .offset = elements}, {buffer, bytes}), output);
    GlSpy spy;
    require(copy.run());
    const auto first = 1 + elements + (bytes / 4);
    EXPECT_EQ(read_floats(output), make_sequence(3, static_cast<float>(first)));
    return spy.take_calls().contains("copy");
  };
  EXPECT_FALSE(needs_copy(0, 16));
  EXPECT_FALSE(needs_copy(3, 16)) << "the plan accounts for TensorInfo::offset";
  EXPECT_TRUE(needs_copy(0, 4));
  EXPECT_TRUE(needs_copy(2, 32)) << "the buffer ends inside the last vec4";
}

TEST_P(GlesImport, IsReadWrittenAndMappedInPlace) {
  const GLuint buffer = make_float_buffer(make_sequence(5));
  const Tensor tensor = import_tensor(context(), {.shape = {3}}, {buffer, 4});
  EXPECT_EQ(read_floats(tensor), make_sequence(3, 2));
  ASSERT_OK(tensor.write(make_sequence(3, 20)));
  get_value(tensor.map()).as<float>()[1] = 7;
  EXPECT_EQ(read_buffer_floats(buffer), std::vector<float>({1, 20, 7, 22, 5}));
  EXPECT_EQ(get_value(gles::buffer_of(tensor)).offset, 4U);
  ASSERT_OK(tensor.allocate());
  EXPECT_EQ(read_floats(tensor), std::vector<float>(3));
  EXPECT_NE(get_value(gles::buffer_of(tensor)).name, buffer);
}

TEST_P(GlesImport, CyclesThroughARingBufferWithoutAllocating) {
  const GLuint ring = make_float_buffer(make_sequence(12));
  const Tensor input = import_tensor(context(), {.shape = {3}}, {ring, 4});
  const Tensor output = allocate_tensor(context(), {.shape = {3}});
  TensorShift copy = configure_copy(input, output);
  ASSERT_OK(copy.run());
  for (std::size_t first = 0; first < 10; ++first) {
    const std::size_t initial_count = allocation_count();
    const bool ran = gles::import_buffer(input, {ring, first * 4}).ok() && copy.run().ok();
    EXPECT_EQ(allocation_count(), initial_count);
    EXPECT_TRUE(ran);
    EXPECT_EQ(read_floats(output), make_sequence(3, static_cast<float>(first + 1)));
  }
}

TEST_P(GlesImport, DetectsOverlapBetweenImportsOfOneBuffer) {
  const GLuint buffer = make_float_buffer(make_sequence(8));
  const Tensor input = import_tensor(context(), {.shape = {4}}, {buffer, 0});
  const Tensor output = import_tensor(context(), {.shape = {4}}, {buffer, 12});
  TensorShift copy;
  EXPECT_FAILS(InvalidArgument, "input overlaps output", copy.configure(input, output));
  ASSERT_OK(gles::import_buffer(output, {buffer, 16}));
  ASSERT_OK(copy.configure(input, output));
  ASSERT_OK(gles::import_buffer(input, {buffer, 4}));
  EXPECT_FAILS(InvalidArgument, "input overlaps output", copy.run());
  ASSERT_OK(output.allocate());
  ASSERT_OK(gles::import_buffer(input, get_value(gles::buffer_of(output))));
  EXPECT_FAILS(InvalidArgument, "input overlaps output", copy.run());
  EXPECT_EQ(read_buffer_floats(buffer), make_sequence(8));
}

TEST_P(GlesImport, SupportsInterleavedTensors) {
  const GLuint buffer = make_float_buffer(make_sequence(6));
  const TensorInfo strided_info{.shape = {3}, .strides = {2}};
  ASSERT_OK(configure_copy(import_tensor(context(), strided_info, {buffer, 0}),
                           import_tensor(context(), strided_info, {buffer, 4}))
                .run());
  EXPECT_EQ(read_buffer_floats(buffer), std::vector<float>({1, 1, 3, 3, 5, 5}));

  const TensorInfo values{.shape = {1, 1, 3}, .strides = {6, 6, 2}};
  TensorInfo indices = values;
  indices.type = DataType::S32;
  PoolingLayer pool;
  ASSERT_OK(pool.configure(allocate_tensor(context(), {.shape = {1, 1, 3}}),
                           import_tensor(context(), values, {buffer, 0}),
                           import_tensor(context(), indices, {buffer, 4}), {.type = PoolingType::Max, .size = {1}}));
  EXPECT_FAILS(Unsupported, "two outputs interleave", pool.run());
}

TEST_P(GlesImport, RejectsInvalidBuffersAndKeepsTheOldMemory) {
  const GLuint buffer = make_float_buffer(make_sequence(5));
  const Tensor tensor = import_tensor(context(), {.shape = {4}}, {buffer, 4});
  EXPECT_FAILS(InvalidArgument, "has 20 bytes, but the tensor needs 16", gles::import_buffer(tensor, {buffer, 8}));
  EXPECT_FAILS(InvalidArgument, "too small", gles::import_buffer(tensor, {buffer, SIZE_MAX - 3}));
  EXPECT_FAILS(InvalidArgument, "not a multiple of the 4 bytes", gles::import_buffer(tensor, {buffer, 2}));
  EXPECT_FAILS(InvalidArgument, "no buffer 0", gles::import_buffer(tensor, {}));
  EXPECT_FAILS(InvalidArgument, "no buffer 999", gles::import_buffer(tensor, {999}));
  EXPECT_FAILS(InvalidArgument, "a view", gles::import_buffer(get_value(tensor.view({0}, {1})), {buffer}));
  EXPECT_FAILS(InvalidArgument, "empty handle", gles::import_buffer({}, {buffer}));
  EXPECT_EQ(read_floats(tensor), make_sequence(4, 2));

  const Tensor owned = allocate_tensor(*shared_context("gles"), {.shape = {4}});
  EXPECT_FAILS(InvalidArgument, "an owned Context", gles::import_buffer(owned, {buffer}));
  EXPECT_FAILS(InvalidArgument, "an owned Context", gles::buffer_of(owned));
  EXPECT_FAILS(Unsupported, "for the CPU",
               gles::buffer_of(allocate_tensor(*shared_context("threads"), {.shape = {4}})));
  EXPECT_FAILS(NotReady, "not allocated", gles::buffer_of(Tensor(context(), {.shape = {4}})));
}

TEST_P(GlesImport, DetectsTheAppsChangesToTheBuffer) {
  const GLuint buffer = make_float_buffer(make_sequence(4));
  const Tensor input = import_tensor(context(), {.shape = {4}}, {buffer});
  const Tensor output = allocate_tensor(context(), {.shape = {4}});
  TensorShift copy = configure_copy(input, output);
  glMapBufferRange(GL_ARRAY_BUFFER, 0, 4, GL_MAP_READ_BIT);
  EXPECT_FAILS(NotReady, "is mapped, by the app", copy.run());
  EXPECT_FAILS(NotReady, "is mapped, by the app", input.map());
  glUnmapBuffer(GL_ARRAY_BUFFER);
  glBufferData(GL_ARRAY_BUFFER, 16, make_sequence(4, 5).data(), GL_STREAM_DRAW);
  ASSERT_OK(copy.run());
  EXPECT_EQ(read_floats(output), make_sequence(4, 5));
  glBufferData(GL_ARRAY_BUFFER, 8, nullptr, GL_STREAM_DRAW);
  EXPECT_FAILS(InvalidArgument, "shrunk to 8 bytes", copy.run());
  glDeleteBuffers(1, &buffer);
  EXPECT_FAILS(InvalidArgument, "has no buffer", copy.run());
  EXPECT_FALSE(glIsBuffer(buffer));
}

TEST_P(GlesImport, ExportsTarnsBufferForReadingAndWriting) {
  const Tensor input = allocate_tensor(context(), {.shape = {4}});
  const Tensor output = allocate_tensor(context(), {.shape = {4}});
  const gles::Buffer exported = get_value(gles::buffer_of(input));
  glBindBuffer(GL_ARRAY_BUFFER, exported.name);
  glBufferSubData(GL_ARRAY_BUFFER, 0, 16, make_sequence(4).data());
  ASSERT_OK(configure_copy(input, output).run());
  EXPECT_EQ(read_buffer_floats(get_value(gles::buffer_of(output)).name), make_sequence(4));
  ASSERT_OK(gles::import_buffer(input, exported));
  EXPECT_FAILS(InvalidArgument, "the tensor's own", gles::import_buffer(input, {exported.name, 4}));
  EXPECT_EQ(read_floats(input), make_sequence(4));
}

}  // namespace
}  // namespace tarn::test
