// Tests how loaded constants share the file's buffer, and files that change during loading.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <protozero/pbf_writer.hpp>
#include <stop_token>
#include <thread>
#include <utility>

#include "tarn/model.h"
#include "tests/formats/samples.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

using ByteVector = std::vector<std::byte>;

// Returns an ONNX model whose outputs are the uint8 initializers "a" and "b", which both hold `data`. If `location` is
// not empty, it names the external data file.
std::string make_constants_model(const std::string& data, const std::string& location = "") {
  std::string model;
  protozero::pbf_writer model_writer(model);
  protozero::pbf_writer graph(model_writer, 7);
  for (const char* name : {"a", "b"}) {
    protozero::pbf_writer(graph, 12).add_string(1, name);
    protozero::pbf_writer tensor(graph, 5);
    tensor.add_int64(1, std::ssize(data));
    tensor.add_int32(2, 2);
    tensor.add_string(8, name);
    if (location.empty()) {
      tensor.add_bytes(9, data);
      continue;
    }
    tensor.add_int32(14, 1);
    protozero::pbf_writer entry(tensor, 13);
    entry.add_string(1, "location");
    entry.add_string(2, location);
  }
  graph.commit();
  return model;
}

class ModelLoading : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(directory_); }
  void TearDown() override { std::filesystem::remove_all(directory_); }

  std::filesystem::path write_file(const std::string& name, const std::string& contents) {
    std::ofstream(directory_ / name, std::ios::binary) << contents;
    return directory_ / name;
  }

 private:
  std::filesystem::path directory_ = testing::TempDir() + "tarn-loading-" + std::to_string(getpid());
};

TEST_F(ModelLoading, ConstantsReferToOneBufferThatOutlivesTheFile) {
  const std::string contents = make_constants_model("wxyz");
  const std::filesystem::path path = write_file("model.onnx", contents);
  std::optional<Model> model = get_value(Model::load(path));
  std::filesystem::resize_file(path, 0);

  const std::vector<Constant> constants = model->constants;
  EXPECT_EQ(constants[0].data.data(), std::as_const(model->constants[0].data).data());
  model.reset();
  const auto distance_in_file = static_cast<std::ptrdiff_t>(contents.rfind("wxyz") - contents.find("wxyz"));
  EXPECT_EQ(constants[1].data.data() - constants[0].data.data(), distance_in_file);
  EXPECT_EQ(constants[1].data.at(3), std::byte{'z'});
}

TEST_F(ModelLoading, ArmNnConstantsAreShared) {
  const Model model = get_value(Model::load(get_samples_directory() / "23.08/cnn_f32.armnn"));
  const std::vector<Constant> copies = model.constants;
  EXPECT_EQ(copies.at(0).data.data(), model.constants[0].data.data());
}

TEST_F(ModelLoading, FromBytesDoesNotKeepTheCallersMemory) {
  std::string contents = make_constants_model("wxyz");
  const Model model = get_value(Model::from_bytes(std::as_bytes(std::span(contents))));
  std::ranges::fill(contents, 0);
  EXPECT_EQ(model.constants[0].data[0], std::byte{'w'});
}

TEST_F(ModelLoading, ConcurrentTruncationIsAnErrorAndNotASignal) {
  const std::string data(std::size_t{1} << 20, '\0');
  const std::filesystem::path internal = write_file("internal.onnx", make_constants_model(data));
  const std::filesystem::path external = write_file("external.onnx", make_constants_model(data, "weights"));
  for (const auto& [model, truncated] : {std::pair(internal, internal), {external, write_file("weights", data)}}) {
    const std::uintmax_t size = std::filesystem::file_size(truncated);
    const std::jthread truncator([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        std::filesystem::resize_file(truncated, 4096);
        std::filesystem::resize_file(truncated, size);
      }
    });
    for (int iteration = 0; iteration < 200; ++iteration) {
      const Result<Model> result = Model::load(model);
      ASSERT_TRUE(result.ok() || result.status().code() == StatusCode::InvalidArgument) << result.status().message();
    }
  }
}

TEST(ConstantDataTest, WritingCopiesSharedBytes) {
  const auto owner = std::make_shared<ByteVector>(3, std::byte{1});
  const ConstantData original = ConstantData::share(*owner, owner);
  ConstantData edited = original;
  edited[1] = std::byte{2};
  edited.resize(4);
  EXPECT_EQ(ByteVector(edited), (ByteVector{std::byte{1}, std::byte{2}, std::byte{1}, std::byte{0}}));
  EXPECT_EQ(ByteVector(original), ByteVector(3, std::byte{1}));
  EXPECT_EQ(original.data(), owner->data());
}

TEST(ConstantDataTest, SupportsTheCommonUsesOfAVector) {
  const ByteVector bytes{std::byte{1}, std::byte{2}};
  Constant constant{"name", {{2}, DataType::QU8}, bytes};
  EXPECT_TRUE(constant.data == bytes);
  constant.data = {bytes.begin(), bytes.end()};
  constant.data.insert(constant.data.end(), bytes.begin(), bytes.end());
  constant.data.push_back(std::byte{3});
  for (std::byte& byte : constant.data) byte <<= 1;
  const std::span<const std::byte> view = constant.data;
  EXPECT_EQ(view.size(), 5U);
  EXPECT_EQ(view[3], std::byte{4});
  constant.data = {std::byte{7}};
  const ByteVector copy = constant.data;
  EXPECT_EQ(copy, ByteVector{std::byte{7}});
  constant.data = {};
  EXPECT_TRUE(constant.data.empty());
}

}  // namespace
}  // namespace tarn::test
