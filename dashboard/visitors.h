// Who may see a history through the dashboard. Every user of a machine can connect to its loopback address.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

namespace qtune::dashboard {

struct Endpoint {
  std::string address;  // of IPv4, with dots
  int port;
};

/// The user whose process opened the client's end of a TCP connection within this machine, as Linux has it. With ssh -L
/// that is the user who logged in. Nothing if that end has been closed.
std::optional<uid_t> user_of_client(const Endpoint& client, const Endpoint& server);

/// This process's user and root may see the history. Other users may only if every user can open the file.
bool may_see(std::optional<uid_t> user, const std::filesystem::path& history);

}  // namespace qtune::dashboard
