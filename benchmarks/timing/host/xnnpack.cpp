// For Debian 12's XNNPACK. Its pooling uses nothing wider than AVX2.

#include <xnnpack.h>

#include "benchmarks/timing/host/peers.h"
#include "core/data_type.h"
#include "core/error.h"
#include "core/tensor_layout.h"

namespace tarn::bench {
namespace {

// XNNPACK's operators differ from type to type in little but their names and the types of their arguments.
class Operator {
 public:
  Operator(const Case& test_case, const PoolingInfo& info, const Addresses& addresses)
      : case_(test_case), addresses_(addresses), channels_(static_cast<std::size_t>(test_case.channels())) {
    // One axis is a row of height 1.
    const auto pair = [](const Dims& list, std::int64_t height) {
      return list.size() == 2 ? list : Dims{height, list[0]};
    };
    plane_ = pair(spatial_shape(test_case.input), 1);
    size_ = pair(info.size, 1);
    stride_ = pair(info.stride, 1);
    padding_ = pair(info.padding.begin, 0);
  }

  [[nodiscard]] bool is_global() const { return size_ == plane_ && padding_ == Dims{0, 0}; }

  template <typename Element, typename Setup, typename Create, typename... Last>
  std::vector<Variant> max(Create create, Setup setup, Last... last) {
    return created(create(padding_[0], padding_[1], padding_[0], padding_[1], size_[0], size_[1], stride_[0],
                          stride_[1], 1, 1, channels_, channels_, channels_, last..., 0, &handle_))
        .template set_up<Element>("max", setup, plane_[0], plane_[1]);
  }

  template <typename Element, typename Setup, typename Create, typename... Last>
  std::vector<Variant> average(Create create, Setup setup, Last... last) {
    return created(create(padding_[0], padding_[1], padding_[0], padding_[1], size_[0], size_[1], stride_[0],
                          stride_[1], channels_, channels_, channels_, last..., 0, &handle_))
        .template set_up<Element>("average", setup, plane_[0], plane_[1]);
  }

  template <typename Element, typename Setup, typename Create, typename... Last>
  std::vector<Variant> global(Create create, Setup setup, Last... last) {
    return created(create(channels_, channels_, channels_, last..., 0, &handle_))
        .template set_up<Element>("global", setup, plane_.elements());
  }

  std::vector<Variant> global_channels_first(float low, float high) {
    return created(xnn_create_global_average_pooling_ncw_f32(channels_, low, high, 0, &handle_))
        .set_up<float>("global", xnn_setup_global_average_pooling_ncw_f32, plane_.elements());
  }

 private:
  Operator& created(xnn_status status) {
    if (status == xnn_status_success) owner_.reset(handle_, xnn_delete_operator);
    return *this;
  }

  template <typename Element, typename Setup, typename... Sizes>
  std::vector<Variant> set_up(const char* name, Setup setup, Sizes... sizes) {
    if (!owner_ || setup(handle_, case_.batch(), sizes..., reinterpret_cast<const Element*>(addresses_.input),
                         reinterpret_cast<Element*>(addresses_.output), nullptr) != xnn_status_success) {
      return {};
    }
    return {{name, [owner = owner_] { xnn_run_operator(owner.get(), nullptr); }}};
  }

  Case case_;
  Addresses addresses_;
  std::size_t channels_;
  Dims plane_;
  Dims size_;
  Dims stride_;
  Dims padding_;
  xnn_operator_t handle_ = nullptr;
  std::shared_ptr<xnn_operator> owner_;
};

std::vector<Variant> make_float_variants(Operator& op, const Case& test_case) {
  const auto [low, high] = test_case.pooling.clamp;
  const bool is_max = test_case.pooling.type == PoolingType::Max;
  const bool global = !is_max && op.is_global();
  const bool is_f32 = test_case.input.type == DataType::F32;
  if (test_case.input.layout == Layout::NCHW)
    return global && is_f32 ? op.global_channels_first(low, high) : std::vector<Variant>();
  if (is_f32) {
    if (is_max) return op.max<float>(xnn_create_max_pooling2d_nhwc_f32, xnn_setup_max_pooling2d_nhwc_f32, low, high);
    if (global)
      return op.global<float>(xnn_create_global_average_pooling_nwc_f32, xnn_setup_global_average_pooling_nwc_f32, low,
                              high);
    return op.average<float>(xnn_create_average_pooling2d_nhwc_f32, xnn_setup_average_pooling2d_nhwc_f32, low, high);
  }
  if (is_max) return op.max<Half>(xnn_create_max_pooling2d_nhwc_f16, xnn_setup_max_pooling2d_nhwc_f16, low, high);
  if (!global) return {};
  return op.global<Half>(xnn_create_global_average_pooling_nwc_f16, xnn_setup_global_average_pooling_nwc_f16, low,
                         high);
}

std::vector<Variant> make_quantized_variants(Operator& op, const Case& test_case) {
  using std::int8_t;
  using std::uint8_t;
  const std::int32_t low = quantize_value(test_case.output(), test_case.pooling.clamp.min);
  const std::int32_t high = quantize_value(test_case.output(), test_case.pooling.clamp.max);
  const auto [scale, zero] = test_case.input.quantization;
  const auto [output_scale, output_zero] = test_case.output().quantization;
  const bool is_signed = test_case.input.type == DataType::QS8;
  if (test_case.pooling.type == PoolingType::Max) {
    if (is_signed) return op.max<int8_t>(xnn_create_max_pooling2d_nhwc_s8, xnn_setup_max_pooling2d_nhwc_s8, low, high);
    return op.max<uint8_t>(xnn_create_max_pooling2d_nhwc_u8, xnn_setup_max_pooling2d_nhwc_u8, low, high);
  }
  if (!op.is_global()) {
    if (is_signed) return {};
    return op.average<uint8_t>(xnn_create_average_pooling2d_nhwc_qu8, xnn_setup_average_pooling2d_nhwc_qu8, zero, scale,
                               output_zero, output_scale, low, high);
  }
  if (is_signed) {
    return op.global<int8_t>(xnn_create_global_average_pooling_nwc_qs8, xnn_setup_global_average_pooling_nwc_qs8, zero,
                             scale, output_zero, output_scale, low, high);
  }
  return op.global<uint8_t>(xnn_create_global_average_pooling_nwc_qu8, xnn_setup_global_average_pooling_nwc_qu8, zero,
                            scale, output_zero, output_scale, low, high);
}

// Where XNNPACK counts padding differently, the output check rejects the variant.
std::vector<Variant> make_variants(const Case& test_case, const Addresses& addresses) {
  const std::optional<PoolingInfo> info = get_explicit_pooling(test_case);
  if (!info || info->type == PoolingType::L2 || info->size.size() > 2 || info->divisor != 0 ||
      test_case.task != Task::Pool) {
    return {};
  }
  // It keeps a pointer for each tap of each output.
  constexpr double kMaxPointers = 1e7;
  Operator op(test_case, *info, addresses);
  const auto pointers = static_cast<double>(spatial_shape(test_case.output()).elements() * info->size.elements());
  if (pointers > kMaxPointers && !(op.is_global() && info->type == PoolingType::Average)) return {};
  if (is_float(test_case.input.type)) return make_float_variants(op, test_case);
  if (test_case.input.layout == Layout::NCHW || test_case.input.type == DataType::QS16) return {};
  return make_quantized_variants(op, test_case);
}

}  // namespace

Peer xnnpack() {
  if (xnn_initialize(nullptr) != xnn_status_success) throw_invalid_argument("XNNPACK does not run on this CPU");
  return {"XNNPACK 2022-02", make_variants};
}

}  // namespace tarn::bench
