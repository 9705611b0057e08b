#include "tests/convolution/harness.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <map>

#include "core/error.h"
#include "core/kernels/convolution/convolution.h"
#include "core/kernels/matrix/matrix.h"
#include "runtime/functions/bound_plan.h"
#include "tests/support/crash_reporter.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace tarn::test::convolution {
namespace {

Array make_random_array(RandomGenerator& random, const Dims& shape, DataType type, double bound) {
  Array array{shape, std::vector<double>(shape.elements())};
  for (double& value : array.values) value = stored(type, random.uniform(-bound, bound));
  return array;
}

Dims move_axis_to_end(const Dims& dims, std::size_t moved_axis) {
  Dims result;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (axis != moved_axis) result.push_back(dims[axis]);
  }
  result.push_back(dims[moved_axis]);
  return result;
}

Dims get_dense_strides(const Dims& shape) {
  Dims strides = Dims::filled(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

// Returns the source index of each value after move_axis_to_end().
std::vector<std::size_t> get_source_indices(const Dims& shape, std::size_t moved_axis) {
  return get_element_offsets({.shape = move_axis_to_end(shape, moved_axis),
                              .strides = move_axis_to_end(get_dense_strides(shape), moved_axis)});
}

Array move_axis_to_end(const Array& array, std::size_t moved_axis) {
  Array result{move_axis_to_end(array.shape, moved_axis)};
  for (const std::size_t source : get_source_indices(array.shape, moved_axis))
    result.values.push_back(array.values[source]);
  return result;
}

TensorInfo apply_placement(RandomGenerator& random, TensorInfo info, Placement placement) {
  if (placement == Placement::Arbitrary && random.chance(0.7)) return random_placement(random, info);
  if (placement != Placement::Slices) return info;
  const std::size_t axis = info.layout == Layout::NCHW && info.shape.size() > 2 ? 1 : info.shape.size() - 1;
  const std::int64_t before = 4 * random.integer(0, 4);
  Dims wider = info.shape;
  wider[axis] = ((before + wider[axis] + 3) / 4 * 4) + (4 * random.integer(0, 2));
  info.strides = get_dense_strides(wider);
  info.offset = before * info.strides[axis];
  return info;
}

// Weights that end at a guard page, or one byte before it so that they are misaligned. Their gaps hold NaN.
class HostWeights {
 public:
  HostWeights(RandomGenerator& random, const Array& array, TensorInfo info, Placement placement) {
    if (array.values.empty()) return;
    info.shape = array.shape;
    if (placement == Placement::Arbitrary && random.chance(0.6)) info = random_placement(random, info);
    const std::span<std::byte> bytes = memory_.emplace(info.bytes() + random.pick({0U, 0U, 1U}), Guard::Back).bytes();
    std::ranges::fill(bytes, std::byte{0xFF});
    const std::size_t size = element_size(info.type);
    const std::vector<std::size_t> offsets = get_element_offsets(info);
    for (std::size_t i = 0; i < offsets.size(); ++i) {
      const std::uint32_t bits = encode(info.type, array.values[i]);
      std::memcpy(&bytes[offsets[i] * size], &bits, size);
    }
    memory_->make_read_only();
    weights_ = {info, bytes.first(info.bytes())};
  }

  [[nodiscard]] const Weights& weights() const { return weights_; }

 private:
  std::optional<GuardedMemory> memory_;
  Weights weights_;
};

Array compute_reference_sums(const TestData& data) {
  if (data.test_case.has_window()) return reference_convolution(data.input, data.weights, data.test_case.info);
  return data.test_case.kind == Kind::FullyConnected ? reference_fully_connected(data.input, data.weights)
                                                     : reference_matrix_product(data.input, data.weights);
}

// Returns the cache of the running test, which its contexts share. A test's name ends with its context's name.
std::map<std::size_t, TestData>& get_test_data_cache() {
  static std::pair<std::string, std::map<std::size_t, TestData>> cache;
  const std::string_view name = testing::UnitTest::GetInstance()->current_test_info()->name();
  if (const std::string_view stem = name.substr(0, name.rfind('/')); stem != cache.first)
    cache = {std::string(stem), {}};
  return cache.second;
}

}  // namespace

TestData make_test_data(const Case& test_case) {
  RandomGenerator random(test_case.seed);
  const bool is_product = test_case.kind == Kind::MatrixProduct;
  TestData data{test_case, random.chance(test_case.type == DataType::F16 ? 0.5 : 0.2) ? DataType::F16 : DataType::F32};
  const std::size_t last = test_case.weights.size() - 1;
  const std::int64_t outputs = test_case.weights[is_product ? last : 0];
  const std::int64_t depth =
      is_product ? test_case.weights[last - 1] : static_cast<std::int64_t>(test_case.weights.elements()) / outputs;
  data.input = make_random_array(random, test_case.input, test_case.type, 1);
  if (test_case.has_nan) data.input.values[random.bits() % test_case.input.elements()] = NAN;
  // With this bound, the sums reach every segment of every activation.
  const double bound = 7 / std::sqrt(static_cast<double>(depth));
  data.weights = make_random_array(random, test_case.weights, is_product ? test_case.type : data.weight_type, bound);
  data.expected = compute_reference_sums(data);

  const Dims& shape = data.expected.shape;
  if (test_case.has_bias) data.bias = make_random_array(random, {outputs}, data.weight_type, 1);
  if (test_case.has_residual) data.residual = make_random_array(random, shape, test_case.type, 1);
  const auto plane_size = static_cast<std::size_t>(test_case.has_window() ? get_dense_strides(shape)[1] : 1);
  for (std::size_t i = 0; double& value : data.expected.values) {
    if (test_case.has_bias) value += data.bias.values[i / plane_size % data.bias.values.size()];
    if (test_case.has_residual) value += data.residual.values[i];
    data.scale = std::fmax(data.scale, std::abs(value));
    value = reference_activation(test_case.info.activation, value);
    ++i;
  }
  return data;
}

OperatorTester::OperatorTester(const Context& context, const TestData& data, Layout layout)
    : context_(context), data_(data), layout_(layout) {
  const Case& test_case = data.test_case;
  const bool channels_last = test_case.has_window() && layout == Layout::NHWC;
  RandomGenerator random(~test_case.seed + static_cast<std::uint64_t>(layout));
  for (const auto& [tensor, array] :
       {std::pair{&input_, &data.input},
        {&second_, test_case.kind == Kind::MatrixProduct ? &data.weights : &data.residual},
        {&output_, &data.expected}}) {
    if (array->values.empty()) continue;
    TensorInfo info{channels_last ? move_axis_to_end(array->shape, 1) : array->shape, test_case.type, layout};
    if (test_case.placement == Placement::PlanarInput && channels_last && tensor == &input_) {
      info.strides = move_axis_to_end(get_dense_strides(array->shape), 1);
    }
    info = apply_placement(random, info, test_case.placement);
    operand_descriptions_ += '\n' + test::describe(info);
    tensor->emplace(context, info, random.chance(0.3) ? Guard::Front : Guard::Back);
    if (tensor == &output_) continue;
    (*tensor)->write(channels_last ? move_axis_to_end(*array, 1).values : array->values);
    (*tensor)->make_read_only();
  }
}

Status OperatorTester::configure() {
  const Case& test_case = data_.test_case;
  RandomGenerator random(test_case.seed + 1 + static_cast<std::uint64_t>(layout_));
  const Layout layout = random.pick({Layout::NCHW, Layout::NHWC});
  Array filters = test_case.kind == Kind::MatrixProduct ? Array{} : data_.weights;
  if (test_case.has_window() && layout == Layout::NHWC)
    filters = move_axis_to_end(filters, test_case.kind == Kind::Depthwise ? 0 : 1);
  const HostWeights weights(random, filters, {.type = data_.weight_type, .layout = layout}, test_case.placement);
  const HostWeights bias(random, data_.bias, {.type = data_.weight_type}, test_case.placement);
  if (!filters.values.empty()) operand_descriptions_ += "\nweights " + test::describe(weights.weights().info);
  if (!limits_) return configure(weights.weights(), bias.weights());
  return catch_as_status("OperatorTester", [&] { configure_within_limits(weights.weights(), bias.weights()); });
}

void OperatorTester::configure_within_limits(const Weights& weights, const Weights& bias) {
  const Case& test_case = data_.test_case;
  std::vector<Argument> tensors{{"input", input_->tensor()}, {"output", output_->tensor(), true}};
  if (second_) tensors.push_back({"second", second_->tensor()});
  const Operand input{1, input_->info()};
  const Operand output{2, output_->info()};
  const std::optional<Operand> second = second_ ? std::optional<Operand>({3, second_->info()}) : std::nullopt;
  function_ = std::make_unique<ConvolutionLayer>();
  bind_plan(*function_, tensors, [&](Plan& plan) {
    plan = Plan({.backend = Backend::Gles, .limits = *limits_}, static_cast<int>(tensors.size()));
    ConvolutionInfo info = test_case.info;
    if (test_case.kind == Kind::MatrixProduct) {
      plan_gles_matrix_product(make_matrix_product_problem(input, *second, bias, output, info.activation), plan);
    } else {
      info.groups = test_case.input[1] / test_case.weights[1];
      plan_gles_convolution(make_convolution_problem(input, weights, bias, output, second, info), plan);
    }
  });
}

Status OperatorTester::configure(const Weights& weights, const Weights& bias) {
  const Case& test_case = data_.test_case;
  const Tensor& in = input_->tensor();
  const Tensor& out = output_->tensor();
  ConvolutionInfo info = test_case.info;
  const auto configure_layer = [&]<typename Layer>(std::unique_ptr<Layer> layer, const auto& second,
                                                   const TensorInfo& second_info, const auto& options) {
    Status status = Layer::validate(in.info(), second_info, bias.info, out.info(), options, context_);
    if (status.ok()) status = layer->configure(in, second, bias, out, options);
    function_ = std::move(layer);
    return status;
  };
  switch (test_case.kind) {
    case Kind::Depthwise:
      return configure_layer(std::make_unique<DepthwiseConvolutionLayer>(), weights, weights.info, info);
    case Kind::FullyConnected:
      return configure_layer(std::make_unique<FullyConnectedLayer>(), weights, weights.info,
                             FullyConnectedInfo{info.activation, info.half_arithmetic});
    case Kind::MatrixProduct:
      return configure_layer(std::make_unique<MatrixProduct>(), second_->tensor(), second_->info(), info.activation);
    case Kind::Convolution:
      break;
  }
  info.groups = test_case.input[1] / test_case.weights[1];
  auto layer = std::make_unique<ConvolutionLayer>();
  if (!test_case.has_residual) return configure_layer(std::move(layer), weights, weights.info, info);
  Status status = ConvolutionLayer::validate_with_residual(in.info(), weights.info, bias.info, second_->info(),
                                                           out.info(), info, context_);
  if (status.ok()) status = layer->configure_with_residual(in, weights, bias, second_->tensor(), out, info);
  function_ = std::move(layer);
  return status;
}

std::vector<double> OperatorTester::read_output() const {
  std::vector<double> values = output_->read();
  if (!data_.test_case.has_window() || layout_ == Layout::NCHW) return values;
  std::vector<double> channels_first(values.size());
  for (std::size_t i = 0; const std::size_t source : get_source_indices(data_.expected.shape, 1)) {
    channels_first[source] = values[i++];
  }
  return channels_first;
}

double OperatorTester::get_tolerance() const {
  const Case& test_case = data_.test_case;
  if (test_case.type == DataType::F16 && test_case.info.half_arithmetic) return 1e-2 * data_.scale;
  const bool may_use_winograd =
      test_case.has_window() && test_case.info.plan == ConvolutionPlan::Auto && context_.backend() == Backend::Cpu;
  if (may_use_winograd) return 1e-4 * data_.scale;
  // A running sum's error grows as the square root of its length.
  const auto longest = static_cast<double>(*std::ranges::max_element(test_case.weights));
  return std::max(4e-6, 1e-7 * std::sqrt(longest)) * data_.scale;
}

testing::AssertionResult OperatorTester::check_output() const {
  const std::vector<double> actual = read_output();
  const std::vector<double>& expected = data_.expected.values;
  const double error = get_tolerance();
  // This is a full ulp, because a GPU may round toward zero.
  const double rounding = data_.test_case.type == DataType::F16 ? 0x1p-10 : 0;
  std::size_t mismatch_count = 0;
  std::size_t first = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const bool is_match = std::isnan(expected[i])
                              ? std::isnan(actual[i])
                              : std::abs(actual[i] - expected[i]) <= error + (rounding * std::abs(expected[i]));
    if (!is_match && mismatch_count++ == 0) first = i;
  }
  if (mismatch_count != 0) {
    return testing::AssertionFailure() << mismatch_count << " of " << data_.expected.shape
                                       << " values are incorrect; index " << first << " is " << actual[first]
                                       << ", expected " << expected[first];
  }
  testing::AssertionResult result = output_->unchanged_outside();
  if (result && second_) result = second_->unchanged();
  return result ? input_->unchanged() : result;
}

testing::AssertionResult OperatorTester::run_and_check() {
  const auto describe_failure = [&] {
    return describe(data_.test_case) + operand_descriptions_ + '\n' + (function_ ? function_->describe() : "");
  };
  const CrashReporter reporter(describe_failure);
  testing::AssertionResult result = succeeded(configure());
  if (result) result = succeeded(function_->run());
  if (result) result = check_output();
  if (!result) result << '\n' << describe_failure();
  return result;
}

void check_cases(const Context& context, std::size_t count, std::size_t sample_count,
                 const std::function<Case(std::size_t)>& make_case) {
  constexpr int kMaxReportedFailures = 3;
  const char* const selected_case = std::getenv("TARN_TEST_CASE");
  std::map<std::size_t, TestData>& cache = get_test_data_cache();
  int failure_count = 0;
  for (const std::size_t index :
       selected_case != nullptr ? std::vector<std::size_t>{std::stoul(selected_case)} : sample(count, sample_count)) {
    if (!cache.contains(index)) cache.emplace(index, make_test_data(make_case(index)));
    for (const Layout layout : kLayouts) {
      const testing::AssertionResult result = OperatorTester(context, cache.at(index), layout).run_and_check();
      if (result || ++failure_count > kMaxReportedFailures) continue;
      ADD_FAILURE() << "TARN_TEST_CASE=" << index << ": " << result.message();
    }
  }
  EXPECT_EQ(failure_count, 0);
}

}  // namespace tarn::test::convolution
