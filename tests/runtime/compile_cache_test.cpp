#include "runtime/compile_cache.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/files.h"

namespace qtune {
namespace {

namespace fs = std::filesystem;

class Echo final : public Compiler {
 public:
  Echo(int& calls, std::string identity, std::string options)
      : calls_(calls), identity_(std::move(identity)), options_(std::move(options)) {}

  static Binary binary_of(const Program& program) { return {std::string(1000, '\0') + program.source, "ptx\n", "log"}; }

  std::string identity() const override { return identity_; }
  std::string options() const override { return options_; }
  Binary compile(const Program& program) const override {
    ++calls_;
    return binary_of(program);
  }

 private:
  int& calls_;
  std::string identity_;
  std::string options_;
};

class CompileCache : public testing::Test {
 protected:
  /// Each call opens the cache anew, as another process would.
  bool hits(const Program& program, const std::string& identity = "1", const std::string& options = "") {
    int calls = 0;
    const auto compiler = with_cache(std::make_unique<Echo>(calls, identity, options), settings);
    EXPECT_EQ(compiler->compile(program), Echo::binary_of(program));
    return calls == 0;
  }

  TemporaryFolder folder;
  CacheSettings settings{folder.path() / "cache", 1 << 20};
};

TEST_F(CompileCache, TheKeyCoversSourceHeadersCompilerAndOptions) {
  EXPECT_FALSE(hits({"a", {{"h", "1"}}}));
  EXPECT_TRUE(hits({"a", {{"h", "1"}}}));
  EXPECT_FALSE(hits({"b", {{"h", "1"}}}));
  EXPECT_FALSE(hits({"a", {{"h", "2"}}}));
  EXPECT_FALSE(hits({"a", {{"h1", ""}}}));
  EXPECT_FALSE(hits({"a", {{"h", "1"}}}, "2"));
  EXPECT_FALSE(hits({"a", {{"h", "1"}}}, "1", "-O0"));
}

TEST_F(CompileCache, ADamagedEntryIsCompiledAgain) {
  EXPECT_FALSE(hits({"a"}));
  const fs::path path = *fs::directory_iterator(settings.folder);
  const std::string whole = read_file(path);
  std::string flipped = whole;
  flipped[500] ^= 1;
  for (const std::string& damaged : {std::string(), whole.substr(0, 20), whole.substr(0, 600), flipped, whole + "x"}) {
    write_file(path, damaged);
    EXPECT_FALSE(hits({"a"}));
    EXPECT_TRUE(hits({"a"}));
  }
}

TEST_F(CompileCache, IsPrivateAndLoadsNothingThatAnotherUserCouldHaveWritten) {
  const mode_t mask = umask(0);
  EXPECT_FALSE(hits({"a"}));
  umask(mask);
  const fs::path entry = *fs::directory_iterator(settings.folder);
  EXPECT_EQ(fs::status(settings.folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(entry).permissions(), fs::perms::owner_read | fs::perms::owner_write);

  fs::permissions(entry, fs::perms::group_write, fs::perm_options::add);
  EXPECT_FALSE(hits({"a"}));
  fs::rename(entry, folder.path() / "elsewhere");
  fs::create_symlink(folder.path() / "elsewhere", entry);
  EXPECT_FALSE(hits({"a"}));
  if (chown(entry.c_str(), geteuid() + 1, getegid()) == 0) {
    EXPECT_FALSE(hits({"a"}));
  }
  EXPECT_TRUE(hits({"a"}));

  // In a shared folder, each user has a cache of their own.
  fs::permissions(settings.folder, fs::perms::all);
  EXPECT_FALSE(hits({"a"}));
  EXPECT_TRUE(hits({"a"}));
  fs::permissions(settings.folder / ("user-" + std::to_string(geteuid())), fs::perms::all);
  EXPECT_FALSE(hits({"a"}));
}

TEST_F(CompileCache, StaysUnderItsCapByDroppingTheLeastRecentlyUsed) {
  settings.max_bytes = 100'000;
  int calls = 0;
  const auto compiler = with_cache(std::make_unique<Echo>(calls, "1", ""), settings);
  fs::create_directory(settings.folder);
  fs::permissions(settings.folder, fs::perms::owner_all);
  write_file(settings.folder / "notes.txt", "");
  for (int i = 0; i < 300; ++i) {
    compiler->compile({"favourite"});
    compiler->compile({std::to_string(i)});
    std::uintmax_t bytes = 0;
    for (const auto& entry : fs::directory_iterator(settings.folder)) {
      bytes += entry.file_size();
      fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::minutes(1));  // file clocks are coarse
    }
    ASSERT_LE(bytes, settings.max_bytes);
  }
  EXPECT_EQ(calls, 301);
  EXPECT_TRUE(hits({"290"}));
  EXPECT_FALSE(hits({"0"}));
  EXPECT_TRUE(fs::exists(settings.folder / "notes.txt"));
}

TEST_F(CompileCache, OneThatCannotBeWrittenStillCompiles) {
  write_file(settings.folder, "a file is in the way");
  EXPECT_FALSE(hits({"a"}));
  EXPECT_FALSE(hits({"a"}));
}

}  // namespace
}  // namespace qtune
