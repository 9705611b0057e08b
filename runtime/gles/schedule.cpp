#include "runtime/gles/schedule.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/error.h"
#include "runtime/gles/gl_buffer.h"
#include "runtime/gles/textures.h"
#include "runtime/scheduler/gles_commands.h"

namespace tarn {
namespace {

// These locations match core/shaders/prelude.glsl and shader_list.py.
constexpr GLint kDispatchLocation = 0;
constexpr GLint kParametersLocation = 2;

// The cast is safe, because the memory belongs to this GLES context.
GlBuffer& get_gl_buffer(const GlesBinding& binding, std::span<const Memory* const> slots) {
  return static_cast<GlBuffer&>(*slots[static_cast<std::size_t>(binding.slot)]->buffer);
}

bool is_enabled(const GlesPass& pass) { return !pass.run_inputs || pass.run_inputs->enabled; }

void check_parameters(const GlesPass& pass, const Program& program) {
  for (const GlesCommand& command : pass.commands) {
    if (const std::int64_t bytes = command.parameters.end - command.parameters.begin; bytes < program.parameter_bytes) {
      throw_error(StatusCode::DeviceError, "the {} shader takes {} bytes of parameters, but its kernel provides {}",
                  pass.variant.shader, program.parameter_bytes, bytes);
    }
  }
}

// A use of a buffer that the app can see.
struct AppBufferUse {
  GlBuffer* buffer;
  GlesBinding use;
};

// A staging buffer is copied back with its gaps, which would overwrite another output's elements in those gaps.
void check_not_interleaved(const AppBufferUse& first, const AppBufferUse& second) {
  const GLuint name = first.buffer->location().name;
  if (name != second.buffer->location().name || !first.use.written || !second.use.written) return;
  if (first.buffer->shader_location().name == second.buffer->shader_location().name) return;
  const std::int64_t distance = second.buffer->address().offset - first.buffer->address().offset;
  const ByteRange other{distance + second.use.bytes.begin, distance + second.use.bytes.end};
  if (other.begin >= first.use.bytes.end || first.use.bytes.begin >= other.end) return;
  throw_error(StatusCode::Unsupported, "two outputs interleave in buffer {}; import it once, and use views", name);
}

class GlesSchedule final : public Schedule {
 public:
  GlesSchedule(const Plan& plan, std::shared_ptr<GlContext> context, ProgramCache& programs,
               std::int64_t& unflushed_cost)
      : context_(std::move(context)),
        unflushed_cost_(unflushed_cost),
        limits_(plan.target().limits),
        commands_(build_commands(plan)),
        workspace_bytes_(static_cast<std::size_t>(plan.workspace_bytes())) {
    const CurrentContext current(*context_);
    std::size_t use_count = 0;
    for (const GlesPass& pass : commands_.passes) {
      const Program program = programs.get(pass.variant);
      check_parameters(pass, program);
      programs_.push_back(program.name);
      textures_.push_back(pass.texture == TextureUse::None ? nullptr
                                                           : std::make_unique<TextureBinder>(context_, pass.texture));
      use_count += pass.uses.size();
      for (const GlesBinding& use : pass.uses) {
        histories_.resize(std::max(histories_.size(), static_cast<std::size_t>(use.slot) + 1));
      }
    }
    app_buffer_uses_.reserve(use_count);
  }

  [[nodiscard]] std::size_t workspace_bytes() const override { return workspace_bytes_; }

  void run(std::span<const Memory* const> slots) override {
    const CurrentContext current(*context_);
    // All checks precede the first dispatch, so that a rejected run changes nothing.
    app_buffer_uses_.clear();
    bool uses_texture = false;
    for (std::size_t i = 0; i < commands_.passes.size(); ++i) {
      const GlesPass& pass = commands_.passes[i];
      if (!is_enabled(pass)) continue;
      for (const GlesBinding& use : pass.uses) prepare_buffer(current, pass, use, get_gl_buffer(use, slots));
      if (pass.run_inputs) update_uniforms(pass);
      if (!textures_[i]) continue;
      uses_texture = true;
      current.wait_for_app();
      textures_[i]->check(pass.run_inputs->texture);
    }

    for (const AppBufferUse& app_use : app_buffer_uses_) app_use.buffer->copy_to_staging(app_use.use.bytes);
    for (std::size_t i = 0; i < commands_.passes.size(); ++i) {
      if (is_enabled(commands_.passes[i])) run_pass(current, i, slots);
    }
    // The barrier also orders two imports of one buffer, which have separate histories.
    if (uses_texture || !app_buffer_uses_.empty()) current.publish_writes();
    for (const AppBufferUse& app_use : app_buffer_uses_) {
      if (app_use.use.written) app_use.buffer->copy_from_staging(app_use.use.bytes);
    }
  }

 private:
  void prepare_buffer(const CurrentContext& current, const GlesPass& pass, const GlesBinding& use, GlBuffer& buffer) {
    if (buffer.is_mapped()) {
      throw_error(StatusCode::NotReady, "a tensor that it {} is mapped; destroy the Mapping before run()",
                  use.written ? "writes" : "reads");
    }
    if (std::cmp_greater(use.bytes.end, round_up<std::size_t>(buffer.size(), kVec4Bytes))) {
      throw_error(StatusCode::DeviceError, "the {} kernel binds {} bytes of a buffer that has {}", pass.variant.shader,
                  use.bytes.end, buffer.size());
    }
    buffer.check_not_corrupt();
    histories_[static_cast<std::size_t>(use.slot)] = &buffer.history();
    if (!buffer.is_visible_to_app()) return;
    current.wait_for_app();
    buffer.validate_app_buffer(false);
    for (const AppBufferUse& earlier : app_buffer_uses_) check_not_interleaved(earlier, {&buffer, use});
    app_buffer_uses_.push_back({&buffer, use});
  }

  void update_uniforms(const GlesPass& pass) {
    const std::vector<std::int32_t>& words = pass.run_inputs->uniforms;
    for (const GlesCommand& command : pass.commands) {
      if (std::cmp_greater(words.size() * sizeof(GLint), command.parameters.end - command.parameters.begin)) {
        throw_error(StatusCode::DeviceError, "the {} kernel has fewer parameter bytes than the run's uniforms",
                    pass.variant.shader);
      }
      std::ranges::copy(words, commands_.uniforms.begin() + (command.parameters.begin / std::int64_t{sizeof(GLint)}));
    }
  }

  void run_pass(const CurrentContext& current, std::size_t index, std::span<const Memory* const> slots) const {
    const GlesPass& pass = commands_.passes[index];
    if (current.barriers().record_pass(pass.uses, histories_)) current.issue_barrier(GL_SHADER_STORAGE_BARRIER_BIT);
    glUseProgram(programs_[index]);
    // After a failure, the uniforms would go to the previous program.
    check_gl("use a shader");
    if (textures_[index]) textures_[index]->bind(pass.run_inputs->texture);
    const int max_dispatches = context_->workarounds().max_dispatches_per_flush;
    const std::int64_t min_cost = max_dispatches == 0 ? 0 : ceil_div(kGlesFlushCost, std::int64_t{max_dispatches});
    for (const GlesCommand& command : pass.commands) {
      dispatch(command, slots);
      unflushed_cost_ += std::max(command.cost, min_cost);
      if (unflushed_cost_ < kGlesFlushCost) continue;
      glFlush();
      unflushed_cost_ = 0;
    }
  }

  [[nodiscard]] const GLint* get_uniform_words(const ByteRange& bytes) const {
    return &commands_.uniforms[static_cast<std::size_t>(bytes.begin) / sizeof(GLint)];
  }

  // Returns the number of bytes bound before `bytes`, which is nonzero if an imported buffer's offset is unaligned.
  [[nodiscard]] GLint bind_range(GLuint binding, const gles::Buffer& location, const ByteRange& bytes) const {
    if (bytes.end == bytes.begin) return 0;
    const auto offset = static_cast<std::int64_t>(location.offset);
    const ByteRange bound = bound_range({offset + bytes.begin, offset + bytes.end}, limits_);
    glBindBufferRange(GL_SHADER_STORAGE_BUFFER, binding, location.name, static_cast<GLintptr>(bound.begin),
                      static_cast<GLsizeiptr>(bound.end - bound.begin));
    return static_cast<GLint>(offset + bytes.begin - bound.begin);
  }

  void dispatch(const GlesCommand& command, std::span<const Memory* const> slots) const {
    // These are the words of a DispatchBlock, whose first member is base_bytes.
    std::array<GLint, sizeof(DispatchBlock) / sizeof(GLint)> words{};
    std::copy_n(get_uniform_words(command.dispatch_block), words.size(), words.begin());
    for (GLuint i = 0; i < command.buffers.size(); ++i) {
      words[i] += bind_range(i, get_gl_buffer(command.buffers[i], slots).shader_location(), command.buffers[i].bytes);
    }
    glUniform4iv(kDispatchLocation, sizeof(words) / kVec4Bytes, words.data());
    if (const std::int64_t bytes = command.parameters.end - command.parameters.begin; bytes != 0) {
      glUniform4iv(kParametersLocation, static_cast<GLsizei>(bytes / kVec4Bytes),
                   get_uniform_words(command.parameters));
    }
    // After a failed binding, the shader would write to the previous command's buffer.
    check_gl("bind a shader's buffers");
    glDispatchCompute(command.groups[0], command.groups[1], command.groups[2]);
    check_gl("dispatch a shader");
  }

  std::shared_ptr<GlContext> context_;
  std::int64_t& unflushed_cost_;
  GlesLimits limits_;
  GlesCommandList commands_;
  std::size_t workspace_bytes_;
  // These two have one entry per pass.
  std::vector<GLuint> programs_;
  std::vector<std::unique_ptr<TextureBinder>> textures_;
  // This is indexed by slot, and filled by run().
  std::vector<BufferHistory*> histories_;
  std::vector<AppBufferUse> app_buffer_uses_;
};

}  // namespace

std::unique_ptr<Schedule> create_gles_schedule(const Plan& plan, const std::shared_ptr<GlContext>& context,
                                               ProgramCache& programs, std::int64_t& unflushed_cost) {
  return std::make_unique<GlesSchedule>(plan, context, programs, unflushed_cost);
}

}  // namespace tarn
