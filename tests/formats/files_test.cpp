// Tests model files from other tools: ONNX's conformance cases, Arm NN's serializer, and trained models.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>

#include "formats/onnx/tensors.h"
#include "tests/formats/samples.h"
#include "tests/graph/models.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"

namespace tarn::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOnnxCases = "/usr/share/libonnx-testdata/data";

std::vector<std::byte> read_file_bytes(const fs::path& path) {
  std::vector<std::byte> bytes(static_cast<std::size_t>(fs::file_size(path)));
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  return bytes;
}

std::vector<std::int64_t> read_int64_elements(const Constant& tensor) {
  std::vector<std::int64_t> values(tensor.data.size() / sizeof(std::int64_t));
  std::ranges::copy(tensor.data, std::as_writable_bytes(std::span(values)).begin());
  return values;
}

std::vector<double> to_doubles(const std::vector<std::int64_t>& values) { return {values.begin(), values.end()}; }

std::vector<Constant> load_stored_tensors(const fs::path& directory, const std::string& prefix) {
  std::vector<Constant> tensors;
  while (true) {
    const fs::path path = directory / "test_data_set_0" / (prefix + "_" + std::to_string(tensors.size()) + ".pb");
    if (!fs::exists(path)) return tensors;
    const std::vector<std::byte> bytes = read_file_bytes(path);
    formats::ExternalDataReader no_external_data;
    tensors.push_back(
        formats::onnx::read_tensor({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, {}, no_external_data));
  }
}

std::vector<double> read_constant_values(const Constant& tensor) {
  return tensor.int64 ? to_doubles(read_int64_elements(tensor)) : values_in(tensor.info.type, tensor.data);
}

double get_max_magnitude(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

// Returns nothing for a model with an unsupported node, whose inputs may have an unsupported type too.
std::vector<Constant> load_stored_inputs(const fs::path& directory, const Model& model) {
  const auto unsupported = [](const Node& node) { return std::holds_alternative<UnsupportedOp>(node.operation); };
  return std::ranges::any_of(model.nodes, unsupported) ? std::vector<Constant>()
                                                       : load_stored_tensors(directory, "input");
}

void check_onnx_case(const fs::path& directory, bool must_run, const Context& context) {
  const Model model = get_value(Model::load(directory / "model.onnx"));
  const std::vector<Constant> inputs = load_stored_inputs(directory, model);
  NetworkOptions options;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    options.inputs.push_back({model.inputs.at(i).name, inputs[i].info.shape, inputs[i].data});
  }
  const Status status = Network::validate(model, options, context);
  if (!must_run && !status.ok()) {
    EXPECT_TRUE(status.message().starts_with("Network: the model cannot run: ")) << status.message();
    return;
  }
  ASSERT_OK(status);
  EXPECT_TRUE(must_run) << "add " << directory << " to onnx_cases.txt";
  Network network;
  ASSERT_OK(network.configure(model, context, options));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (const Result<Port> port = network.input(model.inputs[i].name); port.ok()) {
      require(inputs[i].int64 ? port->write_int64(read_int64_elements(inputs[i])) : port->tensor.write(inputs[i].data));
    }
  }
  ASSERT_OK(network.run());

  std::vector<Constant> outputs = load_stored_tensors(directory, "output");
  if (directory.filename() == "test_maxunpool_export_with_output_shape") {
    // The stored output contradicts the indices, which are 5, 7, 13 and 15.
    std::vector<float> corrected{0, 0, 0, 0, 0, 5, 0, 6, 0, 0, 0, 0, 0, 7, 0, 8};
    corrected.resize(25);
    outputs = {constant("y", {1, 1, 5, 5}, corrected)};
  }
  ASSERT_EQ(outputs.size(), network.outputs().size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = network.outputs()[i];
    EXPECT_EQ(port.tensor.info().shape, outputs[i].info.shape);
    EXPECT_EQ(port.tensor.info().type, outputs[i].info.type);
    EXPECT_EQ(port.int64, outputs[i].int64);
    const std::vector<double> expected = read_constant_values(outputs[i]);
    const DataType type = outputs[i].info.type;
    const double relative_tolerance = type == DataType::F32 ? 4e-6 : type == DataType::F16 ? 1e-3 : 0;
    expect_close(read_values(port), expected, relative_tolerance * get_max_magnitude(expected));
  }
}

std::vector<fs::path> list_onnx_cases() {
  std::vector<fs::path> found;
  for (const auto& group : fs::directory_iterator(kOnnxCases)) {
    for (const auto& entry : fs::directory_iterator(group)) {
      if (fs::exists(entry.path() / "model.onnx")) found.push_back(entry.path());
    }
  }
  std::ranges::sort(found);
  return found;
}

// CI does not skip the tests, so it fails if the cases are missing.
bool can_skip_onnx_cases() { return !fs::exists(kOnnxCases) && std::getenv("CI") == nullptr; }

TARN_CONTEXT_SUITE(ModelFiles, backend_context_names());

TEST_P(ModelFiles, EveryOnnxCasePassesOrIsRejected) {
  if (can_skip_onnx_cases()) GTEST_SKIP() << "libonnx-testdata is not installed";
  std::ifstream file(get_samples_directory() / "onnx_cases.txt");
  const std::set<std::string> passing(std::istream_iterator<std::string>(file), {});
  ASSERT_FALSE(passing.empty());
  for (const std::string& name : passing) EXPECT_TRUE(fs::exists(fs::path(kOnnxCases) / name)) << name;
  const std::vector<fs::path> cases = list_onnx_cases();
  for (const std::size_t i : sample(cases.size(), 100)) {
    SCOPED_TRACE(cases[i].string());
    check_onnx_case(cases[i], passing.contains(cases[i].lexically_relative(kOnnxCases)), context());
  }
}

std::vector<fs::path> list_armnn_files() {
  std::vector<fs::path> found;
  for (const auto& entry : fs::recursive_directory_iterator(get_samples_directory())) {
    if (entry.path().extension() == ".armnn") found.push_back(entry.path());
  }
  return found;
}

// The elements are the last bytes of an .npy file.
std::vector<double> read_npy_values(fs::path model, const std::string& extension, const Port& port) {
  const std::vector<std::byte> file = read_file_bytes(model.replace_extension(extension));
  return values_in(port.tensor.info().type, std::span(file).last(port.tensor.info().bytes()));
}

TEST_P(ModelFiles, ArmNnFilesGiveArmNnsOutputs) {
  const std::vector<fs::path> files = list_armnn_files();
  ASSERT_EQ(files.size(), 20U);
  for (const fs::path& path : files) {
    SCOPED_TRACE(path.string());
    Network network = configured(get_value(Model::load(path)), context());
    expect_close(run_on(network, read_npy_values(path, ".input.npy", network.inputs()[0])),
                 read_npy_values(path, ".output.npy", network.outputs()[0]), 2e-6);
  }
}

// Compares with ONNX Runtime's outputs. The tolerance is relative to the largest magnitude.
void check_trained_model(const std::string& name, double relative_tolerance, const Context& context) {
  const char* directory = std::getenv("TARN_TEST_MODELS");
  if (directory == nullptr) GTEST_SKIP() << "TARN_TEST_MODELS names no directory of trained models";
  const fs::path path = fs::path(directory) / (name + ".onnx");
  Network network;
  ASSERT_OK(network.configure(get_value(Model::load(path)), context));
  run_on(network, read_npy_values(path, ".input.npy", network.inputs()[0]));
  const std::span<const Port> outputs = network.outputs();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::vector<double> expected =
        read_npy_values(path, ".output" + (outputs.size() > 1 ? std::to_string(i) : "") + ".npy", outputs[i]);
    expect_close(read_values(outputs[i]), expected, relative_tolerance * get_max_magnitude(expected));
  }
}

TEST_P(ModelFiles, Mnist) { check_trained_model("mnist", 1e-4, context()); }
TEST_P(ModelFiles, SqueezeNet) { check_trained_model("squeezenet_fp16", 1e-2, context()); }
TEST_P(ModelFiles, UltraFace) { check_trained_model("ultraface_rfb320", 1e-4, context()); }

TEST(ModelFile, BytesMayHaveAnyAlignment) {
  std::vector<std::byte> bytes = read_file_bytes(get_samples_directory() / "23.08/2x2_max_f32.armnn");
  bytes.insert(bytes.begin(), std::byte{0});
  EXPECT_OK(Network::validate(get_value(Model::from_bytes(std::span(bytes).subspan(1)))));
}

TEST(ModelFile, EveryTruncationIsRejected) {
  std::vector<fs::path> files{get_samples_directory() / "20.08/2x2_avg_qasymmu8.armnn",
                              get_samples_directory() / "23.08/2x2_max_f32.armnn"};
  if (!can_skip_onnx_cases()) files.emplace_back(kOnnxCases) /= "node/test_maxpool_2d_pads/model.onnx";
  for (const fs::path& path : files) {
    const std::vector<std::byte> contents = read_file_bytes(path);
    // FlatBuffers may end in three bytes of padding.
    for (std::size_t size = 0; size + (path.extension() == ".armnn" ? 3 : 0) < contents.size(); ++size) {
      const std::vector<std::byte> truncated(contents.begin(), contents.begin() + static_cast<std::ptrdiff_t>(size));
      EXPECT_FAILS(InvalidArgument, "Model: ", Model::from_bytes(truncated)) << path << " truncated to " << size;
    }
  }
}

}  // namespace
}  // namespace tarn::test
