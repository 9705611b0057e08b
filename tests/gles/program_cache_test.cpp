#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <iterator>

#include "runtime/gles/gl.h"
#include "runtime/gles/program_binary_cache.h"
#include "tests/gles/app.h"
#include "tests/gles/copies.h"
#include "tests/gles/gl_spy.h"

namespace tarn::test {
namespace {

namespace fs = std::filesystem;

class GlesProgramCache : public AppTest {
 protected:
  void SetUp() override {
    AppTest::SetUp();
    if (!app) return;
    if (get_gl_integer(GL_NUM_PROGRAM_BINARY_FORMATS) == 0) GTEST_SKIP() << "this driver has no program binaries";
    std::string pattern = testing::TempDir() + "tarn-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    root = pattern;
    directory = root / "new" / "shaders é";
  }
  void TearDown() override {
    if (!root.empty()) fs::remove_all(root);
  }

  // Runs one program in a new context, and returns whether it was "compiled" or "loaded".
  [[nodiscard]] std::string run_in_new_context() const {
    const Context fresh = create_test_context({.program_cache = directory});
    EXPECT_EQ(copy_sequence(fresh, 8), make_sequence(8));
    const std::string counts = get_property(fresh, "programs compiled") + get_property(fresh, "programs loaded");
    return counts == "10" ? "compiled" : counts == "01" ? "loaded" : counts;
  }

  [[nodiscard]] fs::path get_only_file() const {
    const std::vector<fs::path> files(fs::directory_iterator(directory), {});
    EXPECT_EQ(files.size(), 1U);
    return files.at(0);
  }

  fs::path root;
  fs::path directory;
};
INSTANTIATE_TEST_SUITE_P(, GlesProgramCache, testing::Values("owned", "borrowed"), parameter_name);

TEST_P(GlesProgramCache, AvoidsCompilationAtTheSecondStart) {
  EXPECT_EQ(run_in_new_context(), "compiled");
  GlSpy spy;
  EXPECT_EQ(run_in_new_context(), "loaded");
  EXPECT_EQ(spy.take_calls().find("compile"), std::string::npos);
}

TEST_P(GlesProgramCache, ReplacesACorruptFile) {
  EXPECT_EQ(run_in_new_context(), "compiled");
  const fs::path file = get_only_file();
  std::ifstream stream(file, std::ios::binary);
  const std::string original(std::istreambuf_iterator<char>(stream), {});
  const auto expect_replaced = [&] {
    EXPECT_EQ(run_in_new_context(), "compiled");
    EXPECT_EQ(run_in_new_context(), "loaded");
    EXPECT_EQ(get_only_file(), file);
  };
  for (const std::size_t offset :
       {std::size_t{0}, std::size_t{8}, std::size_t{15}, original.size() / 2, original.size() - 1}) {
    std::string corrupted = original;
    corrupted[offset] ^= 1;
    std::ofstream(file, std::ios::binary) << corrupted;
    expect_replaced();
  }
  for (const std::size_t size :
       {std::size_t{0}, std::size_t{16}, original.size() - 1, original.size() + 1, std::size_t{1} << 30}) {
    fs::resize_file(file, size);
    expect_replaced();
  }
  fs::remove(file);
  ASSERT_EQ(mkfifo(file.c_str(), S_IRWXU), 0);
  expect_replaced();
}

TEST_P(GlesProgramCache, RecompilesARejectedBinary) {
  EXPECT_EQ(run_in_new_context(), "compiled");
  GlSpy spy;
  spy.corrupts_binaries = true;
  EXPECT_EQ(run_in_new_context(), "compiled");
  EXPECT_EQ(glGetError(), GLenum{GL_NO_ERROR});
}

TEST_P(GlesProgramCache, NeverReturnsAStaleBinary) {
  const Driver driver{"Mali-G52", "ARM", "r26"};
  ProgramBinaryCache(directory, driver).store("pool", "source", {7, "binary"});
  EXPECT_EQ(ProgramBinaryCache(directory, driver).load("pool", "source").value().bytes, "binary");
  EXPECT_FALSE(ProgramBinaryCache(directory, driver).load("pool", "new source"));
  EXPECT_FALSE(ProgramBinaryCache(directory, driver).load("other", "source"));
  EXPECT_FALSE(ProgramBinaryCache(directory, {"Mali-G57", "ARM", "r26"}).load("pool", "source"));
  const ProgramBinaryCache updated(directory, {"Mali-G52", "ARM", "r32"});
  EXPECT_FALSE(updated.load("pool", "source"));
  updated.store("pool", "source", {8, "newer"});
  EXPECT_EQ(updated.load("pool", "source").value().format, 8U);
  EXPECT_TRUE(fs::exists(get_only_file())) << "the stale file was replaced";
}

// Permissions do not apply to root, so the test puts a directory at the file's path, and a file at the directory's.
TEST_P(GlesProgramCache, IgnoresAnUnwritableDirectory) {
  EXPECT_EQ(run_in_new_context(), "compiled");
  const fs::path file = get_only_file();
  fs::remove(file);
  fs::create_directory(file);
  EXPECT_EQ(run_in_new_context(), "compiled");
  EXPECT_EQ(get_only_file(), file) << "no temporary file is left";
  std::ofstream(root / "file") << "kept";
  directory = root / "file" / "shaders";
  EXPECT_EQ(run_in_new_context(), "compiled");
  EXPECT_EQ(fs::file_size(root / "file"), 4U);
}

TEST_P(GlesProgramCache, SupportsConcurrentWriters) {
  std::vector<std::future<std::string>> threads(4);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      const App thread_app;
      return run_in_new_context();
    });
  }
  for (auto& thread : threads) thread.get();
  EXPECT_TRUE(fs::exists(get_only_file()));
  EXPECT_EQ(run_in_new_context(), "loaded");
}

}  // namespace
}  // namespace tarn::test
