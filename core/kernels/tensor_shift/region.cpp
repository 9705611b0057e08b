#include "core/kernels/tensor_shift/region.h"

#include <bit>
#include <numeric>

#include "core/kernels/tensor_shift/strided_copy.h"

namespace tarn {
namespace {

static_assert(std::endian::native == std::endian::little, "a narrow constant is read from the start of its word");

class RegionKernel final : public CpuKernel {
 public:
  RegionKernel(const RegionWrite& write, Isa isa)
      : copy_(write.shape, write.get_input_strides(), write.output.strides, element_size(write.type), isa),
        element_bytes_(static_cast<Index>(element_size(write.type))),
        constant_(write.constant),
        has_input_(write.input.has_value()) {}

  [[nodiscard]] WorkRange get_work_range() const override {
    return {.item_count = copy_.element_count(),
            .item_bytes = copy_.is_destination_contiguous() ? element_bytes_ : 0,
            .estimated_cost = 2 * static_cast<double>(copy_.element_count() * element_bytes_)};
  }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* /*scratch*/) const noexcept override {
    copy_.run(has_input_ ? arguments.inputs[0] : reinterpret_cast<const std::byte*>(&constant_), arguments.outputs[0],
              begin, end);
  }

 private:
  StridedCopy copy_;
  Index element_bytes_;
  std::uint64_t constant_;
  bool has_input_;
};

}  // namespace

RegionLayout get_region_layout(const Operand& tensor, const Dims& first_element) {
  const Dims strides = get_strides(tensor.info);
  return {tensor.slot,
          std::inner_product(first_element.begin(), first_element.end(), strides.begin(), get_origin(tensor.info)),
          strides};
}

void plan_region_writes(const std::string& name, const std::vector<RegionWrite>& writes, Plan& plan) {
  if (writes.empty()) return;
  if (plan.target().backend == Backend::Gles) {
    plan.add(name + " (gles)", make_gles_region_kernel(writes, plan.target().limits));
    return;
  }
  for (const RegionWrite& write : writes) {
    const auto make_operands = [&](const RegionLayout& region) {
      return std::vector<Operand>{{region.slot, {.type = write.type, .offset = region.origin}}};
    };
    plan.add(name, std::make_unique<RegionKernel>(write, plan.target().isa),
             write.input ? make_operands(*write.input) : std::vector<Operand>{}, make_operands(write.output));
  }
}

}  // namespace tarn
