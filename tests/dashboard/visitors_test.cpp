#include "dashboard/visitors.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/fsuid.h>
#include <sys/socket.h>

#include "base/descriptor.h"
#include "runtime/files.h"

namespace qtune::dashboard {
namespace {

namespace fs = std::filesystem;

Endpoint end_of(const Descriptor& socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return {"127.0.0.1", ntohs(address.sin_port)};
}

TEST(Visitors, AreKnownByTheirOwnEndOfTheConnection) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const Descriptor server(socket(AF_INET, SOCK_STREAM, 0));
  ASSERT_EQ(bind(server.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  ASSERT_EQ(listen(server.get(), 1), 0);
  address.sin_port = htons(end_of(server).port);

  setfsuid(12345);  // a socket's owner; only root's call has any effect
  Descriptor client(socket(AF_INET, SOCK_STREAM, 0));
  const auto owner = static_cast<uid_t>(setfsuid(geteuid()));
  ASSERT_EQ(connect(client.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  const Endpoint client_end = end_of(client);
  EXPECT_EQ(user_of_client(client_end, end_of(server)), owner);
  client = Descriptor();
  EXPECT_EQ(user_of_client(client_end, end_of(server)), std::nullopt);
}

TEST(Visitors, OtherUsersSeeOnlyWhatEveryoneCanOpen) {
  const TemporaryFolder folder;
  const fs::path history = folder.path() / "qtune.db";
  const uid_t other = geteuid() + 1;
  EXPECT_FALSE(may_see(other, history));
  write_file(history, "");
  for (const auto& [folder_mode, file_mode] : {std::pair{0700, 0644}, {0755, 0600}, {0755, 0640}, {0750, 0644}}) {
    fs::permissions(folder.path(), static_cast<fs::perms>(folder_mode));
    fs::permissions(history, static_cast<fs::perms>(file_mode));
    EXPECT_FALSE(may_see(other, history));
    EXPECT_FALSE(may_see(std::nullopt, history));
    EXPECT_TRUE(may_see(geteuid(), history));
  }
  EXPECT_TRUE(may_see(other, "/etc/passwd"));
}

}  // namespace
}  // namespace qtune::dashboard
