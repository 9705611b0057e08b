#include "core/kernels/fill_border/fill_border.h"

#include <algorithm>
#include <cmath>

#include "core/data_type.h"
#include "core/error.h"
#include "core/kernels/tensor_shift/region.h"
#include "core/kernels/tensor_shift/strided_copy.h"

namespace tarn {
namespace {

// Returns disjoint boxes that cover the border. Each axis, from the last, adds boxes on both sides of the earlier ones.
// A constant has no source, so in that mode the earlier boxes count as one, which gives longer rows.
std::vector<Box> get_border_boxes(const TensorInfo& info, BorderMode mode) {
  const Border border = get_border(info);
  Box covered{Dims::filled(info.shape.size(), 0), info.shape};
  std::vector<Box> boxes{covered};
  for (std::size_t axis = info.shape.size(); axis-- > 0;) {
    for (Box box : mode == BorderMode::Constant ? std::vector{covered} : boxes) {
      for (const bool at_end : {false, true}) {
        box.origin[axis] = at_end ? info.shape[axis] : -border.begin[axis];
        box.size[axis] = at_end ? border.end[axis] : border.begin[axis];
        if (box.size[axis] > 0) boxes.push_back(box);
      }
    }
    covered.origin[axis] = -border.begin[axis];
    covered.size[axis] += border.begin[axis] + border.end[axis];
  }
  boxes.erase(boxes.begin());
  return boxes;
}

// Returns the tensor's elements that are nearest to `box`, with stride 0 along each axis where the box is outside.
RegionLayout get_nearest_edge(const Operand& tensor, const Box& box) {
  Dims nearest = box.origin;
  for (std::size_t axis = 0; axis < nearest.size(); ++axis) {
    nearest[axis] = std::clamp<std::int64_t>(nearest[axis], 0, tensor.info.shape[axis] - 1);
  }
  RegionLayout edge = get_region_layout(tensor, nearest);
  for (std::size_t axis = 0; axis < nearest.size(); ++axis) {
    if (nearest[axis] != box.origin[axis]) edge.strides[axis] = 0;
  }
  return edge;
}

// A work item is the same fraction of every region, so that regions that share cache lines are written close in time.
class FillBorderKernel final : public CpuKernel {
 public:
  FillBorderKernel(const TensorInfo& tensor, const std::vector<RegionWrite>& writes) {
    // A short row costs as much as one vector store.
    constexpr double kRowOverheadBytes = 32;
    constexpr double kCostPerItem = 64 << 10;
    constexpr double kMaxItemCount = 1 << 16;
    const auto element_bytes = static_cast<Index>(element_size(tensor.type));
    const auto get_offset_bytes = [&](const RegionLayout& region) {
      return static_cast<Index>(region.origin - get_origin(tensor)) * element_bytes;
    };
    for (const RegionWrite& write : writes) {
      const StridedCopy copy(write.shape, write.get_input_strides(), write.output.strides, element_size(tensor.type));
      const auto source_offset = write.input.transform(get_offset_bytes);
      regions_.push_back({copy, source_offset, get_offset_bytes(write.output), write.constant});
      const auto element_count = static_cast<double>(copy.element_count());
      const double row_count = element_count / static_cast<double>(write.shape[write.shape.size() - 1]);
      range_.estimated_cost += (element_count * static_cast<double>(element_bytes)) + (row_count * kRowOverheadBytes);
      range_.item_count = static_cast<Index>(std::clamp(range_.estimated_cost / kCostPerItem, 1., kMaxItemCount));
    }
  }

  [[nodiscard]] WorkRange get_work_range() const override { return range_; }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* /*scratch*/) const noexcept override {
    std::byte* origin = arguments.outputs[0];
    for (Index item = begin; item < end; ++item) {
      for (const Region& region : regions_) {
        const auto* constant = reinterpret_cast<const std::byte*>(&region.constant);
        const std::int64_t element_count = region.copy.element_count();
        region.copy.run(region.source_offset ? origin + *region.source_offset : constant,
                        origin + region.destination_offset,
                        static_cast<Index>(element_count * item / range_.item_count),
                        static_cast<Index>(element_count * (item + 1) / range_.item_count));
      }
    }
  }

 private:
  // Offsets are in bytes from element (0, 0, ...).
  struct Region {
    StridedCopy copy;
    std::optional<Index> source_offset;
    Index destination_offset;
    std::uint64_t constant;
  };

  std::vector<Region> regions_;
  WorkRange range_;
};

}  // namespace

void check_fill_value(DataType type, double value) {
  if (std::isnan(value) && !is_float(type) && type != DataType::F64) {
    throw_invalid_argument("value is NaN, which {} cannot hold", to_string(type));
  }
}

std::vector<TensorInfo> op::FillBorder::infer_outputs(std::span<const TensorInfo> inputs) const {
  check_enum_range(info.mode, BorderMode::Replicate, "mode");
  if (info.mode == BorderMode::Constant) check_fill_value(inputs[0].type, info.value);
  return {};
}

void op::FillBorder::plan(const Operands& operands, Plan& plan) const {
  plan_fill_border(operands.inputs[0], info, plan);
}

void plan_fill_border(const Operand& tensor, const FillBorderInfo& info, Plan& plan) {
  const bool is_constant = info.mode == BorderMode::Constant;
  std::vector<RegionWrite> writes;
  for (const Box& box : get_border_boxes(tensor.info, info.mode)) {
    writes.push_back({box.size, tensor.info.type, get_region_layout(tensor, box.origin)});
    if (is_constant) {
      writes.back().constant = encode_element(tensor.info, info.value);
    } else {
      writes.back().input = get_nearest_edge(tensor, box);
    }
  }
  const std::string name = is_constant ? "fill_border: constant" : "fill_border: replicate";
  if (plan.target().backend == Backend::Cpu) {
    plan.add(name, std::make_unique<FillBorderKernel>(tensor.info, writes), {}, {tensor});
  } else {
    plan.add(name + " (gles)", make_gles_region_kernel(writes, plan.target().limits));
  }
}

}  // namespace tarn
