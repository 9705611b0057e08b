#pragma once

// A GLES kernel is plain data. core/shaders/prelude.glsl is the shaders' side of it.

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/tensor_layout.h"
#include "tarn/gles.h"

namespace tarn {

// The size of the widest access that a shader makes. Buffers and bound ranges start and end on multiples of it.
inline constexpr std::int64_t kVec4Bytes = 16;
// This must equal GROUP_SIZE in the shaders.
inline constexpr std::int64_t kGlesGroupSize = 64;
inline constexpr std::size_t kMaxGlesBindings = 4;

// A GPU can switch to an app's rendering only between submissions, so Tarn keeps submissions short. A cost counts loads
// and stores, of which a Mali core issues about one per cycle. Kernels with long loops limit each dispatch to this
// cost.
inline constexpr std::int64_t kMaxGlesDispatchCost = std::int64_t{1} << 24;
// The scheduler flushes whenever the queued dispatches reach this cost.
inline constexpr std::int64_t kGlesFlushCost = kMaxGlesDispatchCost / 2;

// The defaults are what OpenGL ES 3.1 guarantees.
struct GlesLimits {
  std::int64_t invocations_per_group = 128;
  std::int64_t groups_per_axis = 65535;
  std::int64_t storage_blocks = 4;
  std::int64_t storage_block_bytes = std::int64_t{1} << 27;
  std::int64_t offset_alignment = 256;
  std::int64_t shared_bytes = 16384;
  std::int64_t texture_size = 2048;
  // Whether the driver has GL_OES_EGL_image_external_essl3, which variants with EXTERNAL_TEXTURE=1 need to compile.
  bool external_textures = false;
};

// A file of core/shaders, without its ".comp", and one of the sets of "NAME=VALUE" that it lists, in any order.
struct ShaderVariant {
  std::string shader{};
  std::vector<std::string> defines{};
};

// The bytes of a slot that a dispatch may access. The shader finds `bytes.begin` at base_bytes[binding], which is the
// same modulo kVec4Bytes, and may load the whole of any vec4 that holds one of the bytes.
struct GlesBinding {
  int slot = 0;
  ByteRange bytes{};
  bool written = false;
};

struct GlesDispatch {
  // The buffers are in the order of their binding points.
  std::vector<GlesBinding> buffers{};
  // The shader's PARAMETERS block, with no padding.
  std::vector<std::int32_t> uniforms{};
  // The work group counts have no limit: the scheduler splits a dispatch that exceeds the device's.
  std::array<std::int64_t, 3> groups{1, 1, 1};
  // The approximate number of loads and stores. 0 means one for each bound vec4.
  std::int64_t cost = 0;
};

// How a kernel accesses the texture in its GlesRunInputs.
// - To sample it, declare `layout(binding = 0) uniform highp sampler2D frame;`, or `highp samplerExternalOES` in a
//   variant with EXTERNAL_TEXTURE=1, for which the prelude enables the extension. Tarn's own sampler clamps to the
//   edge and ignores mipmaps.
// - To write it, declare `layout(binding = 0, rgba8) writeonly uniform highp image2D image;`.
enum class TextureUse : std::uint8_t { None, SampleNearest, SampleLinear, WriteRgba8, WriteRgba16F, WriteRgba32F };

constexpr bool writes_texture(TextureUse use) { return use >= TextureUse::WriteRgba8; }

// The inputs of a kernel that change on each run. The function keeps a shared_ptr to this, sizes `uniforms` when it
// plans, and assigns the fields in place before a run, so that nothing is allocated.
struct GlesRunInputs {
  // A function with several kinds of source plans a kernel for each, and enables one. The scheduler ignores the buffers
  // of disabled kernels.
  bool enabled = true;
  // A kernel with a TextureUse accesses this. The scheduler checks that it exists and has this target and size.
  gles::Texture texture{};
  // These overwrite the first words of every dispatch's uniforms, which must be at least as long.
  std::vector<std::int32_t> uniforms{};
};

// One pass over an output. Its dispatches do not depend on each other.
struct GlesKernel {
  ShaderVariant variant{};
  std::vector<GlesDispatch> dispatches{};
  TextureUse texture = TextureUse::None;
  // This is null if every run is the same. A kernel that uses a texture needs it.
  std::shared_ptr<const GlesRunInputs> run_inputs{};
};

// Returns the 32-bit words of a struct that mirrors a PARAMETERS block.
template <typename Parameters>
std::vector<std::int32_t> to_uniform_words(const Parameters& parameters) {
  const auto words = std::bit_cast<std::array<std::int32_t, sizeof(Parameters) / 4>>(parameters);
  return {words.begin(), words.end()};
}

// Returns the fixed-point reciprocal of a positive divisor, for divide() in the shaders.
std::int32_t gles_reciprocal(std::int64_t divisor);

// Returns the aligned range that the scheduler binds so that a shader can access `bytes`.
ByteRange bound_range(const ByteRange& bytes, const GlesLimits& limits);

// A rectangular part of a kernel's work, in coordinates that the kernel defines.
struct Box {
  Dims origin{};
  Dims size{};
};

// Returns the bytes from the first to the last element of a box, which may extend into the tensor's border.
ByteRange byte_range(const TensorInfo& info, const Box& box);

// Covers `shape` with boxes, so that no dispatch binds more than a storage block holds or has more than `max_groups`
// work groups along its first axis. Boxes start at multiples of `step` (empty means ones). `make_dispatch` is also
// called for boxes that prove too large, whose uniforms are ignored. Throws Unsupported if even one step is too large.
std::vector<GlesDispatch> split_into_blocks(const Dims& shape, const Dims& step, const GlesLimits& limits,
                                            const std::function<GlesDispatch(const Box&)>& make_dispatch,
                                            std::int64_t max_groups = INT64_MAX);

}  // namespace tarn
