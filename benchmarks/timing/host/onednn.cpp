#include <algorithm>
#include <dnnl.hpp>

#include "benchmarks/timing/host/peers.h"
#include "core/error.h"
#include "core/tensor_layout.h"

// Declared here because clang cannot read the omp.h of GCC, whose OpenMP oneDNN uses.
extern "C" void omp_set_num_threads(int threads);

namespace tarn::bench {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

// Through the C call, which spares oneDNN the allocation that its C++ wrapper makes each time.
Run executor(const dnnl::primitive& primitive, const std::vector<std::pair<int, memory>>& memories) {
  std::vector<dnnl_exec_arg_t> arguments;
  arguments.reserve(memories.size());
  for (const auto& [argument, tensor] : memories) arguments.push_back({argument, tensor.get()});
  return [primitive, memories, arguments, stream = dnnl::stream(engine())] {
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(primitive.get(), stream.get(), static_cast<int>(arguments.size()), arguments.data()),
        "oneDNN failed");
  };
}

Run reorderer(const memory& from, const memory& to) {
  return executor(dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

// oneDNN's F16 kernels are slower than converting to F32 and back, so F16 is not offered.
std::optional<memory::data_type> to_dnnl_type(DataType type) {
  if (type == DataType::F32) return memory::data_type::f32;
  if (type == DataType::QU8) return memory::data_type::u8;
  if (type == DataType::QS8) return memory::data_type::s8;
  return std::nullopt;
}

memory::dims to_dnnl_dims(const Dims& list) { return {list.begin(), list.end()}; }

// For one, two and three spatial axes.
using Tags = std::array<Tag, 3>;
constexpr Tags kChannelsFirst{Tag::ncw, Tag::nchw, Tag::ncdhw};
constexpr Tags kChannelsLast{Tag::nwc, Tag::nhwc, Tag::ndhwc};
constexpr Tags kBlocksOf8{Tag::nCw8c, Tag::nChw8c, Tag::nCdhw8c};
constexpr Tags kBlocksOf16{Tag::nCw16c, Tag::nChw16c, Tag::nCdhw16c};

memory::desc describe(const TensorInfo& info, const Tags& tags) {
  memory::dims dims = to_dnnl_dims(spatial_shape(info));
  dims.insert(dims.begin(), {info.shape[0], info.shape[channel_axis(info)]});
  return {dims, *to_dnnl_type(info.type), tags.at(spatial_rank(info) - 1)};
}

memory wrap(const TensorInfo& info, const std::byte* address) {
  return {describe(info, info.layout == Layout::NCHW ? kChannelsFirst : kChannelsLast), engine(),
          const_cast<std::byte*>(address)};
}

// The divisor, requantization and clamp, fused.
dnnl::primitive_attr finishing(const Case& test_case, const PoolingInfo& info) {
  const Quantization from = test_case.input.quantization;
  const Quantization to = test_case.output().quantization;
  float factor = from.scale / to.scale;
  if (info.divisor != 0) factor *= static_cast<float>(info.size.elements()) / static_cast<float>(info.divisor);
  const auto quantized = [&](float dequantize) { return (dequantize / to.scale) + static_cast<float>(to.zero_point); };

  dnnl::post_ops steps;
  if (factor != 1 || from != to) {
    const float shift = quantized(0) - (factor * static_cast<float>(from.zero_point));
    steps.append_eltwise(1, dnnl::algorithm::eltwise_linear, factor, shift);
  }
  if (info.clamp != Clamp{})
    steps.append_eltwise(1, dnnl::algorithm::eltwise_clip, quantized(info.clamp.min), quantized(info.clamp.max));
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(steps);
  return attributes;
}

dnnl::algorithm get_algorithm(const PoolingInfo& info) {
  if (info.type == PoolingType::Max) return dnnl::algorithm::pooling_max;
  return info.exclude_padding ? dnnl::algorithm::pooling_avg_exclude_padding
                              : dnnl::algorithm::pooling_avg_include_padding;
}

// Empty if oneDNN has only its reference code, which is never its best variant.
dnnl::pooling_forward::primitive_desc plan_pooling(const Case& test_case, const PoolingInfo& info, const memory& input,
                                                   const memory& output) {
  // In training it records each maximum's offset in the window, which is its form of indices.
  const auto kind =
      test_case.task == Task::Pool ? dnnl::prop_kind::forward_inference : dnnl::prop_kind::forward_training;
  const dnnl::pooling_forward::desc pooling(kind, get_algorithm(info), input.get_desc(), output.get_desc(),
                                            to_dnnl_dims(info.stride), to_dnnl_dims(info.size),
                                            to_dnnl_dims(info.padding.begin), to_dnnl_dims(info.padding.end));
  dnnl::pooling_forward::primitive_desc plan(pooling, finishing(test_case, info), engine(), true);
  if (!plan || std::string_view(plan.impl_info_str()).starts_with("ref")) return {};
  return plan;
}

std::optional<Variant> make_pooling_variant(const Case& test_case, const PoolingInfo& info, const memory& input,
                                            const memory& output) {
  const auto plan = plan_pooling(test_case, info, input, output);
  if (!plan) return std::nullopt;
  std::vector<std::pair<int, memory>> memories{{DNNL_ARG_SRC, input}, {DNNL_ARG_DST, output}};
  if (test_case.task != Task::Pool) memories.emplace_back(DNNL_ARG_WORKSPACE, memory(plan.workspace_desc(), engine()));
  return Variant{plan.impl_info_str(), executor(dnnl::pooling_forward(plan), memories)};
}

// The backward pass of max pooling. Its indices come from an untimed forward pass over a tensor that marks them.
std::vector<Variant> make_unpooling_variants(const Case& test_case, const PoolingInfo& info,
                                             const Addresses& addresses) {
  const std::size_t lanes = test_case.input.layout == Layout::NHWC ? static_cast<std::size_t>(test_case.channels()) : 1;
  const std::size_t image = spatial_shape(test_case.input).elements() * lanes;
  const std::size_t output_image = spatial_shape(test_case.output()).elements() * lanes;
  std::vector<float> marks(test_case.output().shape.elements());
  std::vector<float> unused(test_case.input.shape.elements());
  for (std::size_t i = 0; i < unused.size(); ++i) {
    marks[(i / image * output_image) + (reinterpret_cast<const std::int32_t*>(addresses.indices)[i] * lanes) +
          (i % lanes)] = 1;
  }
  const memory marked = wrap(test_case.output(), reinterpret_cast<const std::byte*>(marks.data()));
  const memory pooled = wrap(test_case.input, reinterpret_cast<const std::byte*>(unused.data()));
  const auto forward = plan_pooling(test_case, info, marked, pooled);
  if (!forward) return {};
  const memory workspace(forward.workspace_desc(), engine());
  executor(dnnl::pooling_forward(forward),
           {{DNNL_ARG_SRC, marked}, {DNNL_ARG_DST, pooled}, {DNNL_ARG_WORKSPACE, workspace}})();

  const dnnl::pooling_backward::primitive_desc plan(
      {dnnl::algorithm::pooling_max, marked.get_desc(), pooled.get_desc(), to_dnnl_dims(info.stride),
       to_dnnl_dims(info.size), to_dnnl_dims(info.padding.begin), to_dnnl_dims(info.padding.end)},
      engine(), forward);
  return {{plan.impl_info_str(),
           executor(dnnl::pooling_backward(plan), {{DNNL_ARG_DIFF_DST, wrap(test_case.input, addresses.input)},
                                                   {DNNL_ARG_DIFF_SRC, wrap(test_case.output(), addresses.output)},
                                                   {DNNL_ARG_WORKSPACE, workspace}})}};
}

std::vector<Variant> make_variants(const Tags& blocks, const Case& test_case, const Addresses& addresses) {
  const std::optional<PoolingInfo> info = get_explicit_pooling(test_case);
  if (!info || info->type == PoolingType::L2 || !to_dnnl_type(test_case.input.type)) return {};
  const bool is_f32 = test_case.input.type == DataType::F32;
  if (test_case.task == Task::Unpool)
    return is_f32 ? make_unpooling_variants(test_case, *info, addresses) : std::vector<Variant>();

  std::vector<Variant> variants;
  const memory input = wrap(test_case.input, addresses.input);
  const memory output = wrap(test_case.output(), addresses.output);
  if (const auto variant = make_pooling_variant(test_case, *info, input, output)) variants.push_back(*variant);
  if (!is_f32 || test_case.input.layout != Layout::NCHW || test_case.channels() == 1) return variants;

  const memory blocked_input(describe(test_case.input, blocks), engine());
  const memory blocked_output(describe(test_case.output(), blocks), engine());
  if (const auto variant = make_pooling_variant(test_case, *info, blocked_input, blocked_output)) {
    variants.push_back({variant->name + ", blocked", [before = reorderer(input, blocked_input), pool = variant->run,
                                                      after = reorderer(blocked_output, output)] {
                          before();
                          pool();
                          after();
                        }});
  }
  return variants;
}

Run transpose(const Transposition& matrices) {
  if (!to_dnnl_type(matrices.type)) return {};
  const memory::dims dims{matrices.count, matrices.rows, matrices.columns};
  return reorderer({{dims, *to_dnnl_type(matrices.type), Tag::abc}, engine(), const_cast<std::byte*>(matrices.input)},
                   {{dims, *to_dnnl_type(matrices.type), Tag::acb}, engine(), matrices.output});
}

}  // namespace

Peer onednn(Isa isa) {
  omp_set_num_threads(1);
  const bool is_restricted = isa == Isa::Avx2;
  if (is_restricted && dnnl::set_max_cpu_isa(dnnl::cpu_isa::avx2) != dnnl::status::success)
    throw_invalid_argument("oneDNN cannot be held to AVX2");
  const dnnl::version_t& version = *dnnl::version();
  return {tarn::format("oneDNN {}.{}.{}{}", version.major, version.minor, version.patch,
                       is_restricted ? " held to AVX2" : ""),
          std::bind_front(make_variants, isa == Isa::Avx512 ? kBlocksOf16 : kBlocksOf8)};
}

Transposer onednn_transposer() { return {"reordered", transpose}; }

}  // namespace tarn::bench
