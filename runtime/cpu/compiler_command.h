// The command that compiles CPU kernels.
#pragma once

#include <string>
#include <vector>

namespace qtune {

std::vector<std::string> words_of(const std::string& text);

/// CXX, which may have several words, as in "ccache g++ -O2". Otherwise the compiler that built qtune comes before the
/// one on PATH, so that activating an environment makes no record stale.
std::vector<std::string> compiler_command();

/// The command's words from its first flag on, each after a space.
std::string flags_of(const std::vector<std::string>& command);

/// Its words, with the size and time of each file that one names. It changes when a wrapper script is edited.
std::string fingerprint_of(const std::vector<std::string>& command);

}  // namespace qtune
