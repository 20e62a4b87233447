#include "base/staged_file.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "runtime/files.h"

namespace qtune {
namespace {

namespace fs = std::filesystem;

class Output : public testing::Test {
 protected:
  fs::path at(const std::string& name) const { return folder_.path() / name; }
  std::ptrdiff_t files() const { return std::distance(fs::directory_iterator(folder_.path()), {}); }

  void expect_refusal(const std::string& name, const Paths& in_use, const std::string& cause) const {
    EXPECT_THAT([&] { Destination(at(name), in_use).check(); },
                testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(cause)))
        << name;
  }

  void copy_history(const std::string& name) const {
    fs::copy_file(QTUNE_SOURCE_DIR "/tests/db/fixtures/history-v1.db", at(name));
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(Output, AFileInUseIsRefusedUnderEveryName) {
  write_file(at("input"), "old");
  fs::create_symlink("input", at("soft"));
  fs::create_hard_link(at("input"), at("hard"));
  fs::create_directory_symlink(".", at("here"));
  for (const char* output : {"input", "soft", "hard", "here/input"}) {
    for (const char* input : {"input", "soft", "hard", "here/here/soft"})
      expect_refusal(output, {at(input)}, "overwritten");
  }
  fs::create_symlink("here/unborn", at("dangling"));
  expect_refusal("dangling", {at("unborn")}, "overwritten");
  expect_refusal("unborn", {at("dangling")}, "overwritten");
  EXPECT_NO_THROW(Destination(at("other"), {at("input"), "", at("")}).check());
}

TEST_F(Output, AHistoryIsKnownByItsContent) {
  copy_history("report.html");
  fs::create_symlink("report.html", at("link"));
  for (const char* name : {"report.html", "link", "report.html-journal"}) expect_refusal(name, {}, "history");

  write_file(at("other.db"), read_file(at("report.html")).replace(68, 4, "abcd"));
  EXPECT_NO_THROW(write_output({at("other.db"), {}}, "new"));
}

TEST_F(Output, AHistoryThatAppearsDuringTheWorkIsKept) {
  StagedFile file({at("out"), {}});
  copy_history("out");
  EXPECT_THROW(file.commit(), std::invalid_argument);
  EXPECT_GT(fs::file_size(at("out")), 0);
}

TEST_F(Output, OnlyAFileInAFolderIsADestination) {
  ASSERT_EQ(mkfifo(at("pipe").c_str(), 0600), 0);
  fs::create_symlink("loop", at("loop"));
  expect_refusal("", {}, "not a file");
  expect_refusal("pipe", {}, "not a file");
  expect_refusal("loop", {}, "loop of");
  expect_refusal("no/such", {}, "does not exist");
  expect_refusal(std::string(256, 'x'), {}, "too long");
  EXPECT_NO_THROW(write_output({at(std::string(255, 'x')), {}}, "new"));
}

TEST_F(Output, NothingChangesUntilTheCommitAndThenLinkAndModeStay) {
  fs::create_symlink("target", at("link"));
  write_output({at("link"), {}}, "old");
  for (const auto mode : {fs::perms(0600), fs::perms(0664), fs::perms(0755), fs::perms(0444)}) {
    write_output({at("link"), {}}, "old");
    fs::permissions(at("target"), mode);
    StagedFile file({at("link"), {}});
    file.write("in ");
    file.write("pieces");
    file.finish();
    EXPECT_EQ(read_file(at("link")), "old");
    file.commit();
    EXPECT_EQ(read_file(at("target")), "in pieces");
    EXPECT_EQ(fs::status(at("target")).permissions(), mode);
    EXPECT_TRUE(fs::is_symlink(at("link")));
    EXPECT_EQ(files(), 2);
  }
}

TEST_F(Output, AFailedOrKilledWriteLeavesTheOldFile) {
  write_file(at("target"), "old");
  fs::create_symlink("target", at("link"));
  const auto write_past_limit = [&](void (*on_limit)(int)) {
    const rlimit limit{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, on_limit);
    try {
      write_output({at("link"), {}}, std::string(2000, 'x'));
    } catch (const std::runtime_error&) {
      _exit(1);
    }
  };
  EXPECT_EXIT(write_past_limit(SIG_IGN), testing::ExitedWithCode(1), "");
  EXPECT_EQ(files(), 2);
  EXPECT_EXIT(write_past_limit([](int) { raise(SIGKILL); }), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read_file(at("link")), "old");
}

}  // namespace
}  // namespace qtune
