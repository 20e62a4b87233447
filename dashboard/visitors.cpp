#include "dashboard/visitors.h"

#include <arpa/inet.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <sstream>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/parse.h"

namespace qtune::dashboard {
namespace {

namespace fs = std::filesystem;

/// As /proc/net/tcp writes it: the address's four bytes as one of this machine's integers, and the port.
std::string hexadecimal(const Endpoint& end) {
  return text::format("{:08X}:{:04X}", inet_addr(end.address.c_str()), end.port);
}

/// An access control list may shut out a user whom the mode lets in.
bool grants_everyone(const fs::path& path, fs::perms needed) {
  std::error_code error;
  const fs::perms granted = fs::status(path, error).permissions();
  return !error && (granted & needed) == needed && getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) < 0;
}

bool everyone_can_open(const fs::path& file) {
  std::error_code missing;
  fs::path path = fs::canonical(file, missing);
  if (missing || !grants_everyone(path, fs::perms::group_read | fs::perms::others_read)) return false;
  while (path.has_relative_path()) {
    path = path.parent_path();
    if (!grants_everyone(path, fs::perms::group_exec | fs::perms::others_exec)) return false;
  }
  return true;
}

}  // namespace

std::optional<uid_t> user_of_client(const Endpoint& client, const Endpoint& server) {
  enum Column { local = 1, remote = 2, user = 7, inode = 9 };
  // A socket of IPv6, which Java uses for everything, reaches 127.0.0.1 as ::ffff:127.0.0.1.
  const std::string mapped = text::format("{:016X}{:08X}", 0, htonl(0xffff));
  for (const auto& [table, prefix] : {std::pair{"/proc/net/tcp", std::string()}, {"/proc/net/tcp6", mapped}}) {
    const std::string near_end = prefix + hexadecimal(client);
    const std::string far_end = prefix + hexadecimal(server);
    std::ifstream sockets(table);
    for (std::string line; std::getline(sockets, line);) {
      if (line.find(near_end) == std::string::npos) continue;
      std::istringstream stream(line);
      const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
      // A socket that was closed has no inode, and may be listed as root's.
      if (words.at(local) == near_end && words.at(remote) == far_end && words.at(inode) != "0") {
        return text::parse_integer<uid_t>(words.at(user));
      }
    }
  }
  return std::nullopt;
}

bool may_see(std::optional<uid_t> user, const fs::path& history) {
  return user == geteuid() || user == uid_t{0} || everyone_can_open(history);
}

}  // namespace qtune::dashboard
