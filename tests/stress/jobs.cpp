#include "tests/stress/jobs.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "core/error.h"
#include "tests/formats/samples.h"
#include "tests/operators/case_runner.h"
#include "tests/stress/session.h"
#include "tests/support/random.h"

namespace tarn::test {
namespace {

using Tensors = StressJob::Tensors;

TensorInfo make_nhwc_info(const Dims& shape, DataType type = DataType::F32) { return {shape, type, Layout::NHWC}; }

// The values are positive, so that they are also valid variances. A huge tensor, which is only validated, gets too few.
Weights make_weights(const TensorInfo& info) {
  static const std::vector<float> kValues = [] {
    RandomGenerator random(1);
    std::vector<float> values(1 << 15);
    for (float& value : values) value = static_cast<float>(random.uniform(0, 0.1));
    return values;
  }();
  if (info.shape.empty()) return {};
  return {info, std::as_bytes(std::span(kValues).first(std::min(info.shape.elements(), kValues.size())))};
}

template <typename Layer>
std::unique_ptr<IFunction> make_layer() {
  return std::make_unique<Layer>();
}

template <typename Layer, typename Configure>
StressJob make_job(const std::string& name, std::vector<TensorInfo> infos, std::size_t input_count,
                   std::function<Status(const Context&)> validate, const Configure& configure) {
  const auto configure_layer = [=](IFunction& layer, const Context& /*context*/, Tensors tensors) {
    return configure(static_cast<Layer&>(layer), tensors);
  };
  return {name, std::move(infos), input_count, make_layer<Layer>, std::move(validate), configure_layer};
}

StressJob make_operator_job(const std::string& name, const StressCase& stress_case) {
  const auto is_weights = [=](std::size_t i) { return get_input_spec(stress_case.op, i).kind == InputKind::Weights; };
  std::vector<TensorInfo> infos;
  std::vector<Weights> weights(stress_case.inputs.size());
  for (std::size_t i = 0; i < stress_case.inputs.size(); ++i) {
    if (is_weights(i)) {
      weights[i] = make_weights(stress_case.inputs[i]);
    } else {
      infos.push_back(stress_case.inputs[i]);
    }
  }
  const std::size_t input_count = infos.size();
  const auto outputs = catch_as_status(name, [&] { return infer_outputs(stress_case.op, stress_case.inputs); });
  if (outputs.ok()) std::ranges::copy(*outputs, std::back_inserter(infos));

  const auto validate = [=](const Context& context) {
    return catch_as_status(name, [&] {
      validate_operator(stress_case.op, stress_case.inputs, infer_outputs(stress_case.op, stress_case.inputs), context);
    });
  };
  const auto configure = [=](OperatorFunction& function, Tensors tensors) {
    return catch_as_status(name, [&] {
      std::vector<OperatorInput> inputs;
      for (std::size_t i = 0, tensor_index = 0; i < weights.size(); ++i) {
        inputs.push_back(is_weights(i) ? OperatorInput(weights[i]) : tensors[tensor_index++]);
      }
      Internals::plan(function) = bind_operator(stress_case.op, inputs, tensors.subspan(input_count));
    });
  };
  StressJob job = make_job<OperatorFunction>(name, infos, input_count, validate, configure);
  job.is_local = stress_case.is_local;
  return job;
}

// These public layers allocate or compute to build their operator, which the registry's jobs do not cover.
std::vector<StressJob> make_layer_jobs(const TensorInfo& image) {
  std::array parts{image, image};
  parts[0].shape[3] = 1;
  parts[1].shape[3] -= 1;
  const GatherInfo gather{3, {-1}};
  const Weights filters = make_weights(make_nhwc_info({1, 3, 3, image.shape[3]}));
  const ConvolutionInfo same{.padding = Padding::same_upper()};
  return {
      make_job<ConcatenateLayer>(
          "ConcatenateLayer", {parts[0], parts[1], image}, 2,
          [=](const Context& context) { return ConcatenateLayer::validate(parts, image, 3, context); },
          [](auto& layer, Tensors tensors) { return layer.configure(tensors.first(2), tensors[2], 3); }),
      make_job<SplitLayer>(
          "SplitLayer", {image, parts[0], parts[1]}, 1,
          [=](const Context& context) { return SplitLayer::validate(image, parts, 3, context); },
          [](auto& layer, Tensors tensors) { return layer.configure(tensors[0], tensors.last(2), 3); }),
      make_job<GatherLayer>(
          "GatherLayer", {image, parts[0]}, 1,
          [=](const Context& context) { return GatherLayer::validate(image, parts[0], gather, context); },
          [=](auto& layer, Tensors tensors) { return layer.configure(tensors[0], tensors[1], gather); }),
      make_job<DepthwiseConvolutionLayer>(
          "DepthwiseConvolutionLayer", {image, image}, 1,
          [=](const Context& context) {
            return DepthwiseConvolutionLayer::validate(image, filters.info, {}, image, same, context);
          },
          [=](auto& layer, Tensors tensors) { return layer.configure(tensors[0], filters, {}, tensors[1], same); })};
}

// Converts an NV21 frame of the image's size to a tensor of half that size. On GLES the first frame exceeds the
// capacity of the upload buffer.
StressJob make_frame_job(const Dims& shape) {
  struct Pixels {
    std::once_flag initialized;
    std::vector<std::uint8_t> bytes;
  };
  const auto pixels = std::make_shared<Pixels>();
  const TensorInfo output = make_nhwc_info({1, shape[1] / 2, shape[2] / 2, 3});
  const FrameToTensorInfo info{.scale = {0.01F, 0.01F, 0.01F}, .upload_bytes = 16};
  StressJob job = make_job<FrameToTensor>(
      "frame", {output}, 0, [=](const Context& context) { return FrameToTensor::validate(output, info, context); },
      [=](FrameToTensor& layer, Tensors tensors) { return layer.configure(tensors[0], info); });
  job.make = [=] {
    std::call_once(pixels->initialized, [&] {
      const TensorInfo planes = make_nhwc_info({1, shape[1] * 3 / 2, shape[2], 1}, DataType::QU8);
      pixels->bytes.resize(planes.bytes());
      write_pattern(planes, std::as_writable_bytes(std::span(pixels->bytes)));
    });
    return make_layer<FrameToTensor>();
  };
  job.run = [=](IFunction& layer) {
    const Frame frame{PixelFormat::NV21, static_cast<int>(shape[2]), static_cast<int>(shape[1]), {{{pixels->bytes}}}};
    const Result<FrameMapping> mapping = static_cast<FrameToTensor&>(layer).set_frame(frame);
    return mapping.ok() ? layer.run() : Status(mapping.status().code(), "");
  };
  return job;
}

// The CPU computes the stem by Winograd's method, and fuses the next three layers.
Model make_small_cnn(const Dims& shape) {
  constexpr std::int64_t kChannelCount = 16;
  Model model{.inputs = {{"image", {shape}}}, .outputs = {"classes"}};
  const auto add_convolution = [&](const std::string& input, const std::string& output, const Dims& filters,
                                   std::int64_t groups) {
    const Weights weights = make_weights({filters});
    model.constants.push_back({output + " weights", {filters}, {weights.data.begin(), weights.data.end()}});
    const ConvolutionOp convolution{{.padding = Padding::same_upper(), .groups = groups}, Layout::NHWC};
    model.nodes.push_back({output, convolution, {input, output + " weights"}, {output + " sums"}});
    model.nodes.push_back({"", ActivationOp{Activation::relu6()}, {output + " sums"}, {output}});
  };
  add_convolution("image", "expanded", {2 * kChannelCount, 1, 1, shape[3]}, 1);
  add_convolution("expanded", "stem", {4 * kChannelCount, 3, 3, 2 * kChannelCount}, 1);
  add_convolution("stem", "wide", {2 * kChannelCount, 1, 1, 4 * kChannelCount}, 1);
  add_convolution("wide", "depthwise", {2 * kChannelCount, 3, 3, 1}, 2 * kChannelCount);
  add_convolution("depthwise", "narrow", {kChannelCount, 1, 1, 2 * kChannelCount}, 1);
  model.nodes.push_back({"join", ConcatenateOp{3}, {"stem", "narrow"}, {"both"}});
  model.nodes.push_back({"softmax", SoftmaxOp{}, {"both"}, {"classes"}});
  return model;
}

StressJob make_file_job(const std::string& name, const std::string& path) {
  const auto with_model = [path](const auto& use) {
    const Result<Model> model = Model::load(path);
    return model.ok() ? use(*model) : Status(model.status().code(), "");
  };
  return {
      name,
      {},
      0,
      make_layer<Network>,
      [=](const Context& context) {
        return with_model([&](const Model& model) { return Network::validate(model, {}, context); });
      },
      [=](IFunction& network, const Context& context, Tensors) {
        return with_model([&](const Model& model) { return static_cast<Network&>(network).configure(model, context); });
      },
      &IFunction::run,
      /*is_local=*/false};
}

StressJob make_network_job(const std::string& name, const Model& model, const NetworkOptions& options) {
  const auto shared_model = std::make_shared<Model>(model);
  return {name,
          {},
          0,
          make_layer<Network>,
          [=](const Context& context) { return Network::validate(*shared_model, options, context); },
          [=](IFunction& network, const Context& context, Tensors) {
            return static_cast<Network&>(network).configure(*shared_model, context, options);
          }};
}

}  // namespace

std::vector<StressJob> make_function_jobs(const Dims& shape) {
  const TensorInfo image = make_nhwc_info(shape);
  std::vector<StressJob> jobs = make_layer_jobs(image);
  for (const RegisteredOperator& entry : get_registered_operators()) {
    for (int index = 0; const StressCase& stress_case : entry.make_stress_cases(image)) {
      jobs.push_back(make_operator_job(std::format("{} {}", entry.name, index++), stress_case));
    }
  }
  jobs.push_back(make_frame_job(shape));
  jobs.push_back(make_network_job("network", make_small_cnn(shape), {.memory_limit = std::uint64_t{4} << 30}));
  return jobs;
}

std::vector<StressJob> make_all_jobs(const Dims& shape) {
  std::vector<StressJob> jobs = make_function_jobs(shape);
  jobs.push_back(make_file_job("ONNX file", get_samples_directory() / "../../../examples/shapes/shapes.onnx"));
  jobs.push_back(make_file_job("Arm NN file", get_samples_directory() / "23.08/cnn_f32.armnn"));
  return jobs;
}

}  // namespace tarn::test
