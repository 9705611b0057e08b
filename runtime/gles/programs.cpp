#include "runtime/gles/programs.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/error.h"

namespace tarn {
namespace {

std::vector<std::string> get_sorted_defines(const ShaderVariant& variant) {
  std::vector<std::string> defines = variant.defines;
  std::ranges::sort(defines);
  return defines;
}

// Returns the defines in the format of EmbeddedShader::variants.
std::string join_defines(const ShaderVariant& variant) {
  std::string text;
  for (const std::string& define : get_sorted_defines(variant)) text += (text.empty() ? "" : " ") + define;
  return text;
}

// Returns the start of the info log, which names the first error.
std::string get_info_log(GLuint object, decltype(&glGetShaderInfoLog) get_log) {
  constexpr GLsizei kMaxLength = 1024;
  std::array<char, kMaxLength> log{};
  get_log(object, kMaxLength, nullptr, log.data());
  return log.data();
}

bool is_linked(GLuint program) {
  GLint linked = GL_FALSE;
  glGetProgramiv(program, GL_LINK_STATUS, &linked);
  return linked == GL_TRUE;
}

void compile_and_link(GLuint program, const std::string& source, std::string_view label) {
  const GLuint shader = glCreateShader(GL_COMPUTE_SHADER);
  const char* text = source.c_str();
  glShaderSource(shader, 1, &text, nullptr);
  glCompileShader(shader);
  glAttachShader(program, shader);
  // The shader now lives only as long as it is attached to the program.
  glDeleteShader(shader);
  glLinkProgram(program);
  const bool linked = is_linked(program);
  check_gl("compile a shader");
  if (!linked) {
    throw_error(StatusCode::DeviceError, "the driver cannot compile {}: {}{}", label,
                get_info_log(shader, glGetShaderInfoLog), get_info_log(program, glGetProgramInfoLog));
  }
  glDetachShader(program, shader);
}

// Returns false if the driver rejects the binary, which it may do for any reason.
bool load_binary(GLuint program, const ProgramBinary& binary) {
  glProgramBinary(program, binary.format, binary.bytes.data(), static_cast<GLsizei>(binary.bytes.size()));
  const bool linked = is_linked(program);
  return discard_gl_errors() == GL_NO_ERROR && linked;
}

std::optional<ProgramBinary> get_program_binary(GLuint program) {
  GLint length = 0;
  glGetProgramiv(program, GL_PROGRAM_BINARY_LENGTH, &length);
  ProgramBinary binary{.bytes = std::string(static_cast<std::size_t>(length), '\0')};
  if (length > 0) glGetProgramBinary(program, length, &length, &binary.format, binary.bytes.data());
  if (discard_gl_errors() != GL_NO_ERROR || length == 0) return std::nullopt;
  binary.bytes.resize(static_cast<std::size_t>(length));
  return binary;
}

std::int64_t query_parameter_bytes(GLuint program) {
  GLint vec4_count = 0;
  const GLuint uniform_index = glGetProgramResourceIndex(program, GL_UNIFORM, "parameters");
  if (uniform_index != GL_INVALID_INDEX)
    glGetActiveUniformsiv(program, 1, &uniform_index, GL_UNIFORM_SIZE, &vec4_count);
  return vec4_count * kVec4Bytes;
}

}  // namespace

const EmbeddedShader& find_shader(const ShaderVariant& variant) {
  const std::span<const EmbeddedShader> shaders = embedded_shaders();
  const auto shader = std::ranges::find(shaders, variant.shader, &EmbeddedShader::name);
  const std::string defines = join_defines(variant);
  if (shader == shaders.end() || std::ranges::find(shader->variants, defines) == shader->variants.end()) {
    throw_error(StatusCode::Unsupported, "{}.comp does not list the variant '{}'", variant.shader, defines);
  }
  return *shader;
}

std::string get_shader_source(const ShaderVariant& variant) {
  const EmbeddedShader& shader = find_shader(variant);
  std::string source = "#version 310 es\n";
  for (std::string& define : get_sorted_defines(variant)) {
    std::ranges::replace(define, '=', ' ');
    source += tarn::format("#define {}\n", define);
  }
  source += shader.body;
  return source;
}

ProgramCache::ProgramCache(const OpenedContext& opened, const std::string& directory) : context_(opened.context) {
  if (!directory.empty() && !context_->workarounds().disable_program_binaries)
    binary_cache_.emplace(directory, opened.driver);
}

Program ProgramCache::get(const ShaderVariant& variant) {
  const std::string label = tarn::format("{}.comp [{}]", variant.shader, join_defines(variant));
  Entry& entry = entries_[label];
  if (!entry.object) {
    std::string source = get_shader_source(variant);
    if (context_->workarounds().omit_readonly_qualifier) source = remove_readonly_qualifiers(std::move(source));
    entry.object = load_or_compile(label, source);
    entry.program = {entry.object->name(), query_parameter_bytes(entry.object->name())};
  }
  return entry.program;
}

std::unique_ptr<GlObject> ProgramCache::create_program() const {
  // `new` allocates before it evaluates the arguments, so a failed allocation leaks no program.
  return std::unique_ptr<GlObject>(  // NOLINT(modernize-make-unique)
      new GlObject(context_, glCreateProgram(), glDeleteProgram));
}

std::unique_ptr<GlObject> ProgramCache::load_or_compile(const std::string& label, const std::string& source) {
  if (const std::optional<ProgramBinary> binary = binary_cache_ ? binary_cache_->load(label, source) : std::nullopt) {
    if (std::unique_ptr<GlObject> program = create_program(); load_binary(program->name(), *binary)) {
      ++loaded_count_;
      return program;
    }
  }
  std::unique_ptr<GlObject> program = create_program();
  if (binary_cache_) glProgramParameteri(program->name(), GL_PROGRAM_BINARY_RETRIEVABLE_HINT, GL_TRUE);
  compile_and_link(program->name(), source, label);
  ++compiled_count_;
  if (const std::optional<ProgramBinary> binary = binary_cache_ ? get_program_binary(program->name()) : std::nullopt) {
    binary_cache_->store(label, source, *binary);
  }
  return program;
}

}  // namespace tarn
