#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/gles_kernel.h"
#include "core/shaders/embedded.h"
#include "runtime/gles/gl_context.h"
#include "runtime/gles/program_binary_cache.h"

namespace tarn {

// Throws if the shader does not list `variant`, because the build checks only listed variants.
const EmbeddedShader& find_shader(const ShaderVariant& variant);
// Returns the GLSL source of a listed variant.
std::string get_shader_source(const ShaderVariant& variant);

struct Program {
  GLuint name = 0;
  // The size of the shader's PARAMETERS block.
  std::int64_t parameter_bytes = 0;
};

// Holds one context's programs, and loads or compiles each at its first use.
class ProgramCache {
 public:
  // Program binaries persist in `directory`, unless it is empty.
  explicit ProgramCache(const OpenedContext& opened, const std::string& directory = {});

  // The context must be current.
  Program get(const ShaderVariant& variant);

  [[nodiscard]] int compiled_count() const { return compiled_count_; }
  [[nodiscard]] int loaded_count() const { return loaded_count_; }

 private:
  struct Entry {
    std::unique_ptr<GlObject> object;
    Program program;
  };

  [[nodiscard]] std::unique_ptr<GlObject> create_program() const;
  std::unique_ptr<GlObject> load_or_compile(const std::string& label, const std::string& source);

  std::shared_ptr<GlContext> context_;
  std::optional<ProgramBinaryCache> binary_cache_;
  std::map<std::string, Entry> entries_;
  std::atomic<int> compiled_count_ = 0;
  std::atomic<int> loaded_count_ = 0;
};

}  // namespace tarn
