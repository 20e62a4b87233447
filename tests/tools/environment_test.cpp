// How ./dev gets its environment, on a machine with no conda, from a release server on loopback.
#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "runtime/files.h"
#include "tests/support/command.h"

namespace qtune::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// Gives one response to the first request.
class Server {
 public:
  Server(const std::string& status, const std::string& body) {
    auto* const generic = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    EXPECT_TRUE(bind(socket_, generic, size) == 0 && listen(socket_, 1) == 0 &&
                getsockname(socket_, generic, &size) == 0);
    thread_ = std::thread([this, response = "HTTP/1.0 " + status + "\r\n\r\n" + body] {
      const int client = accept(socket_, nullptr, nullptr);
      if (client < 0) return;
      std::array<char, 4096> request{};
      EXPECT_GT(recv(client, request.data(), request.size(), 0), 0);
      send(client, response.data(), response.size(), MSG_NOSIGNAL);
      close(client);
    });
  }

  ~Server() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }

  std::string url() const { return "http://127.0.0.1:" + std::to_string(ntohs(address_.sin_port)) + "/micromamba"; }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  std::thread thread_;
};

constexpr const char* kInstaller = R"([ "$1" = --version ] || { echo "$0 $*" >> calls; mkdir "$5"; })";

class DevEnvironment : public testing::Test {
 protected:
  DevEnvironment() {
    write_file(at("environment.yml"), "dependencies: [ninja]");
    fs::create_directory(at("bin"));
    for (const char* tool : {"cat", "chmod", "curl", "dirname", "mkdir", "mv", "rm", "uname", "wget"}) {
      const std::string found = Command({"/bin/sh", "-c", R"(command -v "$0")", tool}, at("")).finish().out;
      if (!found.empty()) fs::create_symlink(found.substr(0, found.size() - 1), at("bin") / tool);
    }
  }

  Finished ensure(const std::string& url) const {
    return Command({"/bin/bash", "-euc", R"(source "$0"; ensure_environment environment.yml .env)",
                    QTUNE_SOURCE_DIR "/tools/environment.sh"},
                   at(""), {{"PATH", at("bin")}, {"QTUNE_MICROMAMBA_URL", url}, {"no_proxy", "127.0.0.1"}})
        .finish();
  }

  fs::path at(const std::string& name) const { return folder_.path() / name; }
  std::ptrdiff_t installs() const { return std::ranges::count(read_file(at("calls")), '\n'); }

 private:
  TemporaryFolder folder_;
};

TEST_F(DevEnvironment, DownloadsMicromambaOnceAndInstallsOnlyOnAChange) {
  const Server server("200 OK", std::string("#!/bin/sh\n") + kInstaller);
  EXPECT_EQ(ensure(server.url()).status, 0);
  EXPECT_THAT(read_file(at("calls")), HasSubstr(".micromamba/micromamba env create"));
  EXPECT_EQ(ensure(server.url()).status, 0);
  EXPECT_EQ(installs(), 1);
  write_file(at("environment.yml"), "dependencies: [ninja, cmake]");
  EXPECT_EQ(ensure(server.url()).err.find("downloading"), std::string::npos);
  EXPECT_EQ(installs(), 2);
}

TEST_F(DevEnvironment, PrefersAnInstallerThatIsThere) {
  const Server server("404 Not Found", "");
  write_script(at("bin/conda"), kInstaller);
  EXPECT_EQ(ensure(server.url()).status, 0);
  EXPECT_THAT(read_file(at("calls")), HasSubstr("bin/conda env create"));
}

TEST_F(DevEnvironment, ABadDownloadSaysWhatToDoAndLeavesNothing) {
  for (const auto& [status, body] : {std::pair{"404 Not Found", ""}, {"200 OK", "<html>Sign in to this network"}}) {
    const Server server(status, body);
    const Finished finished = ensure(server.url());
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, HasSubstr("set QTUNE_MICROMAMBA_URL"));
    EXPECT_TRUE(fs::is_empty(at(".micromamba")));
  }
}

}  // namespace
}  // namespace qtune::test
