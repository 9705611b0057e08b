// The direct kernel reduces small windows over many channels in one pass, with vectors along the channels.

#include "core/kernels/pooling/cpu/kernels.h"
#include "core/kernels/pooling/cpu/tiling.h"

namespace tarn::pooling {
namespace {

bool fills_vectors(const Microkernels& kernels, Index lanes) { return kernels.has_masks || lanes >= kernels.lanes; }

// Finds a sliding microkernel for the windows of `run`, whose columns have `depth_taps` x `rows` taps.
Microkernel<BoxReduction> find_slide(const Microkernels& kernels, Index depth_taps, Index rows, const PoolingAxis& axis,
                                     const WindowRun& run) {
  if (run.outputs < 2) return nullptr;
  for (const Slide& slide : kernels.slides) {
    if (slide.rows == rows && (slide.is_3d || depth_taps == 1) && run.taps == kSlideColumns &&
        slide.stride * axis.dilation == run.stride) {
      return slide.run;
    }
  }
  return nullptr;
}

Microkernel<BoxReduction> find_fixed_reduction(const Microkernels& kernels, Index tap_count) {
  const auto* fixed = std::ranges::find(kernels.fixed_reductions, tap_count, &FixedBoxReduction::taps);
  return fixed == kernels.fixed_reductions.end() ? nullptr : fixed->run;
}

// Tiles are narrow enough that the rows that windows share are still in L1 when they are read again.
Extent choose_tile(const CpuProblem& problem, Index lanes) {
  constexpr double kStripBytes = 6 << 10;
  constexpr double kTileBytes = 256 << 10;
  const PoolingAxis& height = problem.axis(kHeight);
  Extent tile = problem.outputs;
  if (height.span() > height.stride && height.output > 1) {
    const double pixel_bytes =
        problem.axis(kWidth).inputs_per_output() * static_cast<double>(problem.channels() * problem.element_bytes());
    const auto depth_taps = static_cast<double>(problem.axis(kDepth).size);
    const auto pixels = static_cast<Index>(kStripBytes * static_cast<double>(height.stride) / depth_taps / pixel_bytes);
    if (pixels >= (depth_taps > 1 ? 4 : 16)) tile[kWidth] = get_balanced_size(tile[kWidth], pixels);
  }
  double bytes =
      problem.estimated_cost() / static_cast<double>(Tiling(problem.outputs, tile).get_work_range(problem).item_count);
  for (std::size_t i = 0; i < tile.size() && bytes > kTileBytes; ++i) {
    const auto old_size = static_cast<double>(tile[i]);
    tile[i] = get_balanced_size(tile[i], static_cast<Index>(old_size * kTileBytes / bytes));
    if (i == kChannel) tile[i] = std::min(problem.channels(), round_up(tile[i], 16 * lanes));
    bytes *= static_cast<double>(tile[i]) / old_size;
    if (tile[i] > 1) break;
  }
  return tile;
}

class DirectKernel final : public PoolingKernel {
 public:
  using PoolingKernel::PoolingKernel;

  [[nodiscard]] WorkRange get_work_range() const override { return tiling_.get_work_range(problem()); }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* /*scratch*/) const noexcept override {
    const Invariants invariants = make_invariants(arguments);
    tiling_.for_each_tile(begin, end, [&](const Tile& tile) { pool(invariants, arguments.outputs[0], tile); });
  }

 private:
  void pool(const Invariants& invariants, std::byte* output, const Tile& tile) const {
    problem().axis(kDepth).for_each_run(tile[kDepth], [&](const WindowRun& depth) {
      problem().axis(kHeight).for_each_run(tile[kHeight], [&](const WindowRun& rows) {
        // The interior runs first, in memory order, so that the edges find their inputs in the cache.
        for (const bool is_edge : {false, true}) {
          problem().axis(kWidth).for_each_run(tile[kWidth], [&](const WindowRun& columns) {
            if ((columns.outputs == 1) == is_edge) pool(invariants, output, tile, {depth, rows, columns});
          });
        }
      });
    });
  }

  void pool(const Invariants& invariants, std::byte* output, const Tile& tile,
            const std::array<WindowRun, 3>& runs) const {
    const auto& [depth, rows, columns] = runs;
    BoxReduction args{
        .lines = {.src = invariants.input + (tile[kImage].begin * input_stride(kImage)) +
                         (tile[kChannel].begin * input_stride(kChannel)),
                  .dst = output + (tile[kImage].begin * output_stride(kImage)) +
                         (tile[kChannel].begin * output_stride(kChannel)),
                  .lanes = tile[kChannel].size()},
        .tap_counts = problem().make_tap_counts(depth.taps * rows.taps * columns.taps,
                                                depth.divisor_factor * rows.divisor_factor * columns.divisor_factor)};
    std::array<Loop, 3> loops;
    std::array<TapLoop, 3> taps;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      args.lines.src += runs[i].first * input_stride(kDepth + i);
      args.lines.dst += runs[i].output * output_stride(kDepth + i);
      loops[i] = {runs[i].outputs, runs[i].outputs == 1 ? 0 : runs[i].stride * input_stride(kDepth + i),
                  output_stride(kDepth + i)};
      taps[i] = {runs[i].taps, problem().get_tap_stride_bytes(kDepth + i)};
    }

    Microkernel<BoxReduction> slide = nullptr;
    if (fills_vectors(small_kernels(), args.lines.lanes)) {
      slide = find_slide(small_kernels(), depth.taps, rows.taps, problem().axis(kWidth), columns);
      // At the left and right edges, the window slides vertically.
      if (slide == nullptr && columns.outputs == 1) {
        slide = find_slide(small_kernels(), depth.taps, columns.taps, problem().axis(kHeight), rows);
        if (slide != nullptr) {
          std::swap(loops[1], loops[2]);
          std::swap(taps[1], taps[2]);
        }
      }
    }
    // If the taps continue from one row into the next, the two loops coalesce.
    if (slide == nullptr && taps[1].stride_bytes == taps[2].count * taps[2].stride_bytes)
      taps[2].count *= std::exchange(taps[1].count, 1);
    args.depth = taps[0];
    args.rows = taps[1];
    args.columns = taps[2];

    LoopNest nest;
    nest.add({tile[kImage].size(), input_stride(kImage), output_stride(kImage)});
    nest.add(loops[0]);
    nest.add(loops[1]);
    if (slide != nullptr) {
      args.lines.inner = loops[2];
    } else {
      nest.add(loops[2]);
      nest.coalesce_lines(args.lines, input_stride(kChannel), output_stride(kChannel));
      args.lines.inner = nest.pop_innermost();
    }
    args.lines.outer = nest.pop_innermost();
    Microkernel<BoxReduction> microkernel = slide;
    if (microkernel == nullptr && fills_vectors(small_kernels(), args.lines.lanes))
      microkernel = find_fixed_reduction(small_kernels(), args.tap_counts.read);
    // With many taps, cache lines are evicted between blocks, so a wider block reads more of each tap at once.
    if (const Index wide_lanes = small_kernels().wide_lanes;
        microkernel == nullptr && wide_lanes != 0 && args.lines.lanes >= wide_lanes &&
        5 * round_up(args.lines.lanes, wide_lanes) <= 6 * args.lines.lanes) {
      microkernel = small_kernels().wide_reduce;
    }
    if (microkernel == nullptr) microkernel = small_kernels().reduce.input_to_output;
    nest.run(args.lines, [&] { microkernel(invariants, args); });
  }

  Tiling tiling_{problem().outputs, choose_tile(problem(), small_kernels().lanes)};
};

}  // namespace

bool can_slide(const CpuProblem& problem) {
  const Microkernels* kernels = problem.small_window_kernels;
  const PoolingAxis& width = problem.axis(kWidth);
  return kernels != nullptr && fills_vectors(*kernels, problem.channels()) &&
         std::ranges::any_of(width.runs(), [&](const WindowRun& run) {
           return find_slide(*kernels, static_cast<Index>(problem.axis(kDepth).size),
                             static_cast<Index>(problem.axis(kHeight).size), width, run) != nullptr;
         });
}

double estimate_direct_cost(const CpuProblem& problem) {
  const Microkernels* kernels = problem.small_window_kernels;
  if (kernels == nullptr) return kInfiniteCost;
  const PoolingAxis& width = problem.axis(kWidth);
  const auto tap_count = static_cast<double>(problem.max_tap_count());
  const auto vectors = static_cast<double>(ceil_div(problem.channels(), kernels->lanes));
  if (!fills_vectors(*kernels, problem.channels())) return 4 * tap_count;
  if (can_slide(problem))
    return vectors * ((tap_count / static_cast<double>(width.size) * width.inputs_per_output()) + 3);
  if (find_fixed_reduction(*kernels, problem.max_tap_count()) != nullptr) return vectors * (tap_count + 1);
  // One vector at a time, the loops over taps cost as much as the taps.
  return vectors * ((tap_count * (problem.channels() < 4 * kernels->lanes ? 2 : 1.25)) + 2);
}

std::unique_ptr<const CpuKernel> make_direct_kernel(CpuProblem problem) {
  return std::make_unique<DirectKernel>(std::move(problem));
}

void plan_direct(SelectionState& state, Plan& plan) {
  const std::string_view name = can_slide(state.problem) ? "direct, sliding" : "direct";
  add_step(name, make_direct_kernel(std::move(state.problem)), state.request, plan);
}

}  // namespace tarn::pooling
