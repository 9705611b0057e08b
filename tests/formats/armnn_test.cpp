// Tests Arm NN files with what the samples lack: other layers and types, both layouts, and corruption.

#include <flatbuffers/flatbuffer_builder.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>

#include "tests/graph/models.h"
#include "tests/support/contexts.h"

namespace tarn::test {
namespace {

using Values = std::vector<double>;

// A table's field. A number also encodes a byte field, because its low byte comes first.
struct Field {
  Field(std::uint32_t value = 0) : number(value) {}

  std::uint32_t number;
  std::vector<std::uint32_t> numbers;
  std::vector<Field> fields;
  std::vector<Field> tables;
};

Field make_vector_field(std::vector<std::uint32_t> numbers) {
  Field field;
  field.numbers = std::move(numbers);
  return field;
}

Field make_table_field(std::vector<Field> fields) {
  Field field;
  field.fields = std::move(fields);
  return field;
}

Field make_vector_tables(const std::vector<std::vector<std::uint32_t>>& vectors) {
  Field field;
  for (const auto& numbers : vectors) field.tables.push_back(make_table_field({make_vector_field(numbers)}));
  return field;
}

std::uint32_t to_bits(float value) { return std::bit_cast<std::uint32_t>(value); }

// Describes a file with an Input, one layer and an Output, whose indices are 7, 8 and 9.
struct LayerFile {
  std::uint8_t tag = 13;
  std::uint8_t type = 1;
  std::vector<std::uint32_t> input{1, 1, 2, 4};
  std::vector<std::uint32_t> output{1, 1, 2, 2};
  float output_scale = 1;
  // The default averages horizontal pairs in NCHW.
  std::vector<Field> descriptor{1, 0, 0, 0, 0, 2, 1, 2, 1, 0, 0, 1};
  std::uint32_t source = 7;
  std::ptrdiff_t outputs = 1;
  // These are the fields of a ConstTensor.
  std::vector<Field> weights{};
  std::optional<std::uint8_t> output_type{};
  // Every input slot is connected to `source`.
  std::uint32_t input_count = 1;
  float input_scale = 1;
  // This applies to every tensor.
  std::int32_t zero_point = 0;
};

class ArmNnWriter {
 public:
  Result<Model> write_and_load(const LayerFile& file) {
    zero_point_ = file.zero_point;
    const std::vector<Ref> slots{
        write_output_slot(file.output, file.output_type.value_or(file.type), file.output_scale, 0),
        write_output_slot({}, file.type, file.output_scale, 1)};
    std::vector<Ref> input_slots(file.input_count);
    for (std::uint32_t i = 0; i < file.input_count; ++i) input_slots[i] = write_input_slot(file.source, i);
    const Ref layer_base = write_base(8, input_slots, {slots.begin(), slots.begin() + file.outputs});
    const Ref layers = write_list(
        {write_layer(9,
                     write_wrapper(write_base(7, {}, {write_output_slot(file.input, file.type, file.input_scale, 0)}))),
         write_layer(file.tag, layer_base, write_fields(file.descriptor),
                     file.weights.empty() ? Ref{} : write_fields(file.weights)),
         write_layer(11, write_wrapper(write_base(9, {write_input_slot(8)}, {})))});
    const Ref inputs = builder_.CreateVector(std::vector{7}).Union();
    const Ref outputs = builder_.CreateVector(std::vector{9}).Union();
    builder_.Finish(write_table([] {}, {{0, layers}, {1, inputs}, {2, outputs}}));
    return Model::from_bytes(std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize())));
  }

 private:
  using Ref = flatbuffers::Offset<void>;

  static flatbuffers::voffset_t get_vtable_offset(std::size_t id) {
    return static_cast<flatbuffers::voffset_t>(4 + (2 * id));
  }
  template <typename T>
  void add_scalar(std::size_t id, T value) {
    builder_.AddElement<T>(get_vtable_offset(id), value);
  }
  Ref write_table(const std::function<void()>& scalars, const std::vector<std::pair<int, Ref>>& children = {}) {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    scalars();
    for (const auto& [id, child] : children) builder_.AddOffset(get_vtable_offset(id), child);
    return {builder_.EndTable(start)};
  }
  Ref write_list(const std::vector<Ref>& tables) { return builder_.CreateVector(tables).Union(); }
  Ref write_wrapper(Ref child) {
    return write_table([] {}, {{0, child}});
  }

  Ref write_fields(const std::vector<Field>& fields) {
    std::vector<std::pair<int, Ref>> children;
    std::vector<std::size_t> scalars;
    for (std::size_t id = 0; id < fields.size(); ++id) {
      const Field& field = fields[id];
      std::vector<Ref> tables;
      tables.reserve(field.tables.size());
      for (const Field& entry : field.tables) tables.push_back(write_fields(entry.fields));
      if (!tables.empty()) {
        children.emplace_back(id, write_list(tables));
      } else if (!field.fields.empty()) {
        children.emplace_back(id, write_fields(field.fields));
      } else if (!field.numbers.empty()) {
        children.emplace_back(id, builder_.CreateVector(field.numbers).Union());
      } else {
        scalars.push_back(id);
      }
    }
    return write_table(
        [&] { std::ranges::for_each(scalars, [&](std::size_t id) { add_scalar(id, fields[id].number); }); }, children);
  }

  Ref write_input_slot(std::uint32_t source, std::uint32_t index = 0) {
    const std::array<std::uint32_t, 2> connection{source, 0};
    return write_table([&] {
      add_scalar(0, index);
      builder_.AddStruct(get_vtable_offset(1), &connection);
    });
  }
  Ref write_output_slot(const std::vector<std::uint32_t>& shape, std::uint8_t type, float scale, std::uint32_t index) {
    const Ref info = write_table(
        [&] {
          add_scalar(1, type);
          add_scalar(2, scale);
          add_scalar(3, zero_point_);
        },
        {{0, builder_.CreateVector(shape).Union()}});
    return write_table([&] { add_scalar(0, index); }, {{1, info}});
  }
  Ref write_base(std::uint32_t index, const std::vector<Ref>& inputs, const std::vector<Ref>& outputs) {
    return write_table([&] { add_scalar(0, index); }, {{3, write_list(inputs)}, {4, write_list(outputs)}});
  }
  Ref write_layer(std::uint8_t tag, Ref first, Ref descriptor = {}, Ref weights = {}) {
    return write_table([&] { add_scalar(0, tag); },
                       {{1, write_table([] {}, {{0, first}, {1, descriptor}, {2, weights}})}});
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::int32_t zero_point_ = 0;
};

Model make_armnn_model(const LayerFile& file) { return get_value(ArmNnWriter().write_and_load(file)); }

TARN_CONTEXT_SUITE(ArmNn, backend_context_names());

TEST_P(ArmNn, PoolsEveryType) {
  using enum DataType;
  for (const auto& [type_code, type] : std::vector<std::pair<std::uint8_t, DataType>>{
           {0, F16}, {1, F32}, {2, QU8}, {5, QS16}, {6, QU8}, {7, QS16}, {8, QS8}, {9, QS8}}) {
    Network network = configured(make_armnn_model({.type = type_code, .output_scale = 0.5}), context());
    EXPECT_EQ(get_value(network.output("output9")).tensor.info().type, type);
    EXPECT_EQ(run_on(network, {1, 3, 5, 7, 2, 4, 6, 8}),
              is_quantized(type) ? (Values{4, 12, 6, 14}) : (Values{2, 6, 3, 7}));
  }
}

TEST_P(ArmNn, QuantizedPoolingRoundsTiesAwayFromZero) {
  const auto pool = [](const LayerFile& file, const Values& input) {
    Network network = configured(make_armnn_model(file), context());
    return run_on(network, input);
  };
  for (const float scale : {1.0F, 0.1F, 0.0235F}) {
    EXPECT_EQ(pool({.type = 8, .output_scale = scale, .input_scale = scale}, {-1, 0, -2, -3, 2, 3, -128, -127}),
              (Values{-1, -3, 3, -128}));
    EXPECT_EQ(pool({.type = 6, .output_scale = scale, .input_scale = scale, .zero_point = 101},
                   {100, 101, 99, 100, 101, 102, 255, 0}),
              (Values{100, 99, 102, 128}));
    EXPECT_EQ(pool({.type = 7, .output_scale = scale, .input_scale = scale},
                   {-30000, -30001, 30000, 30001, -30000, -30000, 0, 0}),
              (Values{-30001, 30001, -30000, 0}));
  }
  LayerFile maximum{.type = 8, .output_scale = 2};
  maximum.descriptor[0] = 0;
  EXPECT_EQ(pool(maximum, {-1, -9, -5, -7, 1, 0, 5, 4}), (Values{-1, -3, 1, 3}));
  EXPECT_EQ(configured(make_armnn_model({.type = 6}), context()).layers().size(), 1U) << "no value is negative";
}

TEST_P(ArmNn, StridesOfZeroMeanGlobalPoolingInEitherLayout) {
  LayerFile file{.output = {1, 1, 1, 1}, .descriptor = {1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
  Network first = configured(make_armnn_model(file), context());
  EXPECT_EQ(run_on(first, {1, 3, 5, 7, 3, 5, 7, 9}), Values{5});
  file.descriptor[11] = 0;
  file.output = {1, 1, 1, 4};
  Network last = configured(make_armnn_model(file), context());
  EXPECT_EQ(last.inputs()[0].tensor.info().layout, Layout::NHWC);
  EXPECT_EQ(run_on(last, {1, 3, 5, 7, 3, 5, 7, 9}), (Values{2, 4, 6, 8}));
}

TEST_P(ArmNn, LayersThatTheSamplesLack) {
  // The input is 1x1x2x4.
  const auto run = [](std::uint8_t tag, std::vector<std::uint32_t> output, std::vector<Field> descriptor) {
    Network network = configured(make_armnn_model({.tag = tag,
                                                   .output = std::move(output),
                                                   .descriptor = std::move(descriptor),
                                                   .outputs = tag == 33 ? 2 : 1}),
                                 context());
    return run_on(network, {1, 2, 3, 4, 5, 6, 7, 8});
  };
  const Values columns{1, 5, 2, 6, 3, 7, 4, 8};
  EXPECT_EQ(run(12, {1, 4, 1, 2}, {make_vector_field({0, 2, 3, 1})}), columns) << "Permute";
  EXPECT_EQ(run(56, {1, 4, 1, 2}, {make_vector_field({0, 3, 1, 2})}), columns) << "Transpose";
  EXPECT_EQ(run(22, {1, 1, 2, 5}, {make_vector_field({0, 0, 0, 0, 0, 0, 1, 0}), to_bits(9)}),
            (Values{9, 1, 2, 3, 4, 9, 5, 6, 7, 8}))
      << "Pad";
  EXPECT_EQ(run(30, {1, 1, 4}, {make_vector_field({2}), 0}), (Values{3, 4, 5, 6})) << "Mean";
  EXPECT_EQ(run(30, {1}, {}), Values{4.5}) << "Mean of all";
  const Field origins = make_table_field({0, 2, 4, make_vector_tables({{0, 0, 0, 0}, {0, 0, 0, 3}})});
  EXPECT_EQ(run(33, {1, 1, 2, 3}, {origins, make_vector_tables({{1, 1, 2, 3}, {1, 1, 2, 1}})}),
            (Values{1, 2, 3, 5, 6, 7}))
      << "Splitter";
  EXPECT_EQ(run(45, {1, 1, 1, 2}, {1, 2, 0, 1}), (Values{1, 3})) << "Resize";
  EXPECT_EQ(run(45, {1, 1, 1, 2}, {1, 2, 1, 1, 0, 1}), (Values{3.5, 5.5})) << "Resize with halfPixelCenters";
  EXPECT_EQ(run(1, {1, 1, 2, 4}, {4, to_bits(6), to_bits(2)}), (Values{2, 2, 3, 4, 5, 6, 6, 6})) << "BoundedReLu";
  EXPECT_EQ(run(1, {1, 1, 2, 4}, {2, to_bits(-1), to_bits(9)}), (Values{8, 7, 6, 5, 4, 3, 2, 1})) << "Linear";
}

// Runs the layer on the values 1 to 8.
Values run_layer(const LayerFile& file, const Context& context) {
  Network network = configured(make_armnn_model(file), context);
  return run_on(network, {1, 2, 3, 4, 5, 6, 7, 8});
}

TEST_P(ArmNn, Slices) {
  const auto slice = [](std::uint8_t tag, std::vector<std::uint32_t> output, std::vector<Field> descriptor) {
    return run_layer({.tag = tag, .input = {2, 4}, .output = std::move(output), .descriptor = std::move(descriptor)},
                     context());
  };
  constexpr std::uint32_t kMinusOne = UINT32_MAX;
  EXPECT_EQ(slice(49, {1, 2}, {make_vector_field({1, 1}), make_vector_field({1, 2})}), (Values{6, 7}));
  EXPECT_EQ(
      slice(28, {2, 2}, {make_vector_field({0, 0}), make_vector_field({2, kMinusOne}), make_vector_field({1, 2})}),
      (Values{1, 3, 5, 7}));
  EXPECT_EQ(slice(28, {1, 4},
                  {make_vector_field({1, 1}), make_vector_field({0, 2}), make_vector_field({1, kMinusOne}), 2, 3}),
            (Values{8, 7, 6, 5}))
      << "beginMask and endMask";
  EXPECT_EQ(slice(28, {2},
                  {make_vector_field({0, kMinusOne}), make_vector_field({2, 0}), make_vector_field({1, 1}), 0, 0, 2}),
            (Values{4, 8}))
      << "shrinkAxisMask";
  EXPECT_EQ(slice(28, {1}, {make_vector_field({1, 2}), make_vector_field({0, 0}), make_vector_field({1, 1}), 0, 0, 3}),
            Values{7})
      << "shrinkAxisMask on every axis";
}

TEST_P(ArmNn, UnaryFunctionsAndCasts) {
  const auto apply = [](std::uint8_t tag, std::vector<Field> descriptor) {
    return run_layer({.tag = tag, .output = {1, 1, 2, 4}, .descriptor = std::move(descriptor)}, context())[3];
  };
  const std::array<double, 5> expected{4, 0.5, 2, std::exp(4.0), -4};
  for (std::uint32_t operation = 0; operation < expected.size(); ++operation) {
    EXPECT_NEAR(apply(55, {operation}), expected.at(operation), 1e-3) << operation;
  }
  EXPECT_NEAR(apply(23, {}), 0.5, 1e-6) << "Rsqrt";
  EXPECT_EQ(apply(47, {}), 4) << "Abs";
  EXPECT_EQ(run_layer({.tag = 62, .type = 6, .output = {1, 1, 2, 4}, .output_type = 0}, context()),
            (Values{1, 2, 3, 4, 5, 6, 7, 8}));
}

TEST_P(ArmNn, ReductionsAndMatrixProducts) {
  EXPECT_EQ(run_layer({.tag = 61, .output = {1, 1, 2, 1}, .descriptor = {1, make_vector_field({3}), 0}}, context()),
            (Values{10, 26}));
  EXPECT_EQ(run_layer({.tag = 61, .output = {1, 1, 4}, .descriptor = {0, make_vector_field({2}), 1}}, context()),
            (Values{5, 6, 7, 8}));
  EXPECT_EQ(run_layer({.tag = 61, .output = {1}, .descriptor = {0, make_vector_field({0, 1, 2, 3}), 2}}, context()),
            Values{4.5});
  EXPECT_EQ(
      run_layer({.tag = 69, .input = {2, 2, 2}, .output = {2, 2, 2}, .descriptor = {}, .input_count = 2}, context()),
      (Values{7, 10, 15, 22, 67, 78, 91, 106}));
}

TEST_P(ArmNn, BlockMovesInBothLayouts) {
  EXPECT_EQ(run_layer({.tag = 50, .input = {1, 1, 2, 4}, .output = {1, 2, 4, 1}, .descriptor = {2, 0}}, context()),
            (Values{1, 2, 5, 6, 3, 4, 7, 8}));
  EXPECT_EQ(run_layer({.tag = 50, .input = {1, 8, 1, 1}, .output = {1, 2, 2, 2}, .descriptor = {2, 1}}, context()),
            (Values{1, 3, 5, 7, 2, 4, 6, 8}));
  EXPECT_EQ(run_layer({.tag = 42, .input = {1, 2, 4, 1}, .output = {1, 1, 2, 4}, .descriptor = {2, 0}}, context()),
            (Values{1, 2, 5, 6, 3, 4, 7, 8}));
}

TEST(ArmNnFile, UnsupportedLayersAreReportedByName) {
  const auto validate = [](const LayerFile& file) { return Network::validate(make_armnn_model(file)); };
  EXPECT_FAILS(Unsupported, "layer type BatchToSpaceNd", validate({.tag = 3}));
  EXPECT_FAILS(Unsupported, "layer type TransposeConvolution2d", validate({.tag = 44}));
  EXPECT_FAILS(Unsupported, "layer type GatherNd", validate({.tag = 68}));
  EXPECT_FAILS(Unsupported, "Arm NN's layer type 200", validate({.tag = 200}));
  EXPECT_FAILS(Unsupported, "ElementwiseUnary with operation = 7", validate({.tag = 55, .descriptor = {7}}));
  EXPECT_FAILS(Unsupported, "Reduce with reduceOperation = 4",
               validate({.tag = 61, .descriptor = {0, make_vector_field({0}), 4}}));
  EXPECT_FAILS(Unsupported, "Cast with an integer output", validate({.tag = 62, .output_type = 3}));
  EXPECT_FAILS(Unsupported, "BatchMatMul with a transposed", validate({.tag = 69, .descriptor = {1}}));
  const Field one = make_vector_field({1});
  EXPECT_FAILS(Unsupported, "ellipsisMask", validate({.tag = 28, .descriptor = {one, one, one, 0, 0, 0, 1}}));
}

TEST_P(ArmNn, OldDepthwiseWeightsHaveTheMultiplierFirst) {
  const Field floats = make_table_field({make_vector_field({to_bits(1), to_bits(2), to_bits(3), to_bits(4)})});
  Network network =
      configured(make_armnn_model({.tag = 7,
                                   .input = {1, 1, 1, 2},
                                   .output = {1, 1, 1, 4},
                                   .descriptor = {0, 0, 0, 0, 1, 1, 1, 1, 0, 0},
                                   .weights = {make_table_field({make_vector_field({2, 2, 1, 1}), 1}), 3, floats}}),
                 context());
  EXPECT_EQ(run_on(network, {1, 10}), (Values{1, 3, 20, 40}));
}

TEST(ArmNnFile, ErrorsNameTheirCause) {
  EXPECT_FAILS(InvalidArgument, "cycle", Network::validate(make_armnn_model({.source = 8})));
  EXPECT_FAILS(InvalidArgument, "nothing defines", Network::validate(make_armnn_model({.source = 3})));
  EXPECT_FAILS(InvalidArgument, "declared as 1x1x2x3", Network::validate(make_armnn_model({.output = {1, 1, 2, 3}})));
  EXPECT_FAILS(Unsupported, "data type 4", Network::validate(make_armnn_model({.type = 4})));
  const Status status = Network::validate(make_armnn_model({.descriptor = {3, 0, 0, 0, 0, 2, 1, 2, 1, 0, 0, 1, 1}}));
  EXPECT_FAILS(Unsupported, "poolType = 3", status);
  EXPECT_FAILS(Unsupported, "unknown descriptor field 12", status);
}

}  // namespace
}  // namespace tarn::test
