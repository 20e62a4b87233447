// What is learned of the host: its CPU quota, its processor's name, and its compiler.
#include <gmock/gmock.h>

#include <csignal>
#include <sstream>

#include "runtime/compile_cache.h"
#include "runtime/cpu/cpu_name.h"
#include "runtime/cpu/cpu_quota.h"
#include "runtime/files.h"
#include "tests/support/command.h"

namespace qtune {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class CpuQuota : public testing::Test {
 protected:
  void put(const std::string& path, const std::string& text) const {
    fs::create_directories((root_.path() / path).parent_path());
    write_file(root_.path() / path, text + "\n");
  }

  std::optional<double> quota() const { return cpu_quota(root_.path()); }

 private:
  TemporaryFolder root_;
};

TEST_F(CpuQuota, IsTheLeastOnTheWayToOurGroupInVersion2) {
  EXPECT_EQ(quota(), std::nullopt);
  put("proc/self/cgroup", "0::/pods/ours");
  put("proc/self/mountinfo", "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate");
  put("sys/fs/cgroup/pods/ours/cpu.max", "max 100000");
  put("sys/fs/cgroup/pods/theirs/cpu.max", "10000 100000");
  EXPECT_EQ(quota(), std::nullopt);
  put("sys/fs/cgroup/pods/ours/cpu.max", "400000 100000");
  EXPECT_EQ(quota(), 4);
  put("sys/fs/cgroup/pods/cpu.max", "125000 50000");
  EXPECT_EQ(quota(), 2.5);

  put("proc/self/cgroup", "0::/");  // as in a container with a namespace of its own
  put("sys/fs/cgroup/cpu.max", "300000 100000");
  EXPECT_EQ(quota(), 3);
}

TEST_F(CpuQuota, IsFoundWhereAContainerMountsItsOwnGroupInVersion1) {
  put("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/");
  put("proc/self/mountinfo",
      "40 36 0:33 /other /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
      "41 36 0:34 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro master:11 - cgroup cgroup rw,cpu,cpuacct");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(quota(), std::nullopt);
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(quota(), 0.5);
}

std::string name_for(const std::string& model_name) {
  std::istringstream cpuinfo("cpu family\t: 6\nmodel\t\t: 143\nmodel name\t: " + model_name + "\n\nmodel\t\t: 1\n");
  return cpu_name(cpuinfo);
}

TEST(CpuName, GetsFamilyAndModelUnlessItHasAPartNumber) {
  for (const std::string generic : {"AMD EPYC", "Intel(R) Xeon(R) Processor", "Intel(R) Xeon(R) CPU @ 2.20GHz",
                                    "Intel Xeon Processor (Skylake, IBRS)", "QEMU Virtual CPU version 2.5+"}) {
    EXPECT_EQ(name_for(generic), generic + " (family 6 model 143)");
  }
  for (const std::string exact : {"AMD EPYC 9R14", "AMD EPYC 7763 64-Core Processor", "Intel(R) N100",
                                  "Intel(R) Xeon(R) Platinum 8375C CPU @ 2.90GHz"}) {
    EXPECT_EQ(name_for(exact), exact);
  }
  EXPECT_EQ(name_for("AMD  EPYC 7763   "), "AMD EPYC 7763");
}

class HostCompiler : public testing::Test {
 protected:
  ~HostCompiler() override { unsetenv("CXX"); }

  std::unique_ptr<Compiler> open(const std::string& command) const {
    setenv("CXX", command.c_str(), 1);
    return with_cache(open_host_compiler(Isa::portable), {folder_.path() / "cache", 1 << 20});
  }

  std::string wrapper(const std::string& body) const {
    test::write_script(folder_.path() / "wrapper", body);
    return folder_.path() / "wrapper";
  }

  const Program program{R"(extern "C" const char* word() { return WORD; })"};

 private:
  TemporaryFolder folder_;
};

TEST_F(HostCompiler, TheCacheTellsFlagsAndEditedWrappersApart) {
  const auto first = open(QTUNE_COMPILER R"( -DWORD="first")");
  const auto second = open(QTUNE_COMPILER R"( -DWORD="second")");
  EXPECT_THAT(first->compile(program).code, HasSubstr("first"));
  EXPECT_THAT(second->compile(program).code, HasSubstr("second"));
  EXPECT_NE(first->identity(), second->identity());
  EXPECT_EQ(open("env " QTUNE_COMPILER)->identity(), open(QTUNE_COMPILER)->identity());

  for (const std::string word : {"third", "fourth"}) {
    EXPECT_THAT(open(wrapper(QTUNE_COMPILER " '-DWORD=\"" + word + "\"' \"$@\""))->compile(program).code,
                HasSubstr(word));
  }
}

TEST_F(HostCompiler, OneThatLeavesAPartOfAFileIsBrokenAndBlamesNoProgram) {
  const auto compiler = open(wrapper(QTUNE_COMPILER R"( -DWORD=0 "$@"; for last; do :; done
                                                        [ "$last" = --version ] || truncate -s 1000 "$last")"));
  EXPECT_THAT([&] { compiler->compile(program); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("does not work")));
}

TEST_F(HostCompiler, WorksInAProgramThatIgnoresItsChildren) {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  const auto compiler = open(QTUNE_COMPILER R"( -DWORD="built")");
  EXPECT_THAT(compiler->compile(program).code, HasSubstr("built"));
  EXPECT_THROW(compiler->compile({"no such"}), CompileError);
  std::signal(SIGCHLD, before);
}

}  // namespace
}  // namespace qtune
