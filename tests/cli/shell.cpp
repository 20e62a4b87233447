#include "tests/cli/shell.h"

#include <algorithm>
#include <thread>

#include "db/sqlite.h"
#include "examples/text_model.h"

namespace qtune::test {

Shell::Shell() {
  environment = {{"LD_LIBRARY_PATH", QTUNE_VIRTUAL_GPU_DIR},
                 {"QTUNE_VIRTUAL_GPU", "t4"},
                 {"QTUNE_VIRTUAL_GPU_STATE", at("modules")},
                 {"QTUNE_LOCK_DIR", at("")},
                 {"CXX", ""},
                 {"TMPDIR", at("tmp")}};
  std::filesystem::create_directory(at("tmp"));
}

Command Shell::start(Words arguments) const {
  arguments.insert(arguments.begin(), QTUNE_TUNE);
  return {arguments, folder_.path(), environment};
}

nlohmann::json Shell::tune_json(Words arguments, int status) const {
  arguments.emplace_back("--json");
  const Finished finished = tune(arguments);
  EXPECT_EQ(finished.status, status) << finished.err;
  return nlohmann::json::parse(finished.out);
}

void Shell::expect_error(const Words& arguments, int status, const std::string& cause) const {
  const Finished finished = tune(arguments);
  EXPECT_EQ(finished.status, status) << finished.err;
  EXPECT_THAT(finished.err, testing::AllOf(testing::StartsWith("tune: "), testing::HasSubstr(cause)));
  EXPECT_EQ(std::ranges::count(finished.err, '\n'), 1) << finished.err;
  EXPECT_EQ(finished.out, "");
}

std::int64_t Shell::query(const std::string& sql) const {
  return sqlite::Connection(at("qtune.db"), sqlite::Connection::Access::read).integer(sql);
}

void Shell::wait_for_trials(std::int64_t count) const {
  for (int polls = 0; polls < 20'000; ++polls) {
    if (exists(at("qtune.db")) && query("PRAGMA user_version") != 0 &&
        query("SELECT count(*) FROM measurements WHERE kind = 'search'") >= count) {
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  FAIL() << "the trials never came";
}

void Shell::wait_for_no_process() const {
  const auto is_ours = [&](const std::filesystem::path& process) {
    return read_file(process / "environ").find("TMPDIR=" + at("tmp").string()) != std::string::npos;
  };
  for (int polls = 0; polls < 2000; ++polls) {
    if (std::ranges::none_of(std::filesystem::directory_iterator("/proc"), is_ours)) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  FAIL() << "a process was left behind";
}

void Shell::write_model(const std::string& name) const {
  write_text_model(R"(<ir_version: 9, opset_import: ["" : 17]>
    model (int8[1, sequence, 64] x) => (float[1, sequence, 64] q, float[1, sequence, 64] k, float[1, sequence, 32] v,
                                        float[1, sequence, sequence] scores)
        <float scale = {0.1}, int8[64, 64] wq, int8[64, 64] wk, int8[64, 32] wv> {
      a = DequantizeLinear(x, scale)
      fq = DequantizeLinear(wq, scale)
      fk = DequantizeLinear(wk, scale)
      fv = DequantizeLinear(wv, scale)
      q = MatMul(a, fq)
      k = MatMul(a, fk)
      v = MatMul(a, fv)
      xt = Transpose<perm = [0, 2, 1]>(x)
      at = DequantizeLinear(xt, scale)
      scores = Einsum<equation = "bmk,bkn->bmn">(a, at)
    })",
                   at(name));
}

}  // namespace qtune::test
