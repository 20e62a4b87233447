// A folder of files that no other user can have written, for code that will be loaded from it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace qtune {

/// `wanted`, which is made with mode 0700 if it is missing. If it is another user's, or others may write in it, then
/// the folder user-UID inside it. Throws std::system_error if that is not this user's alone either.
std::filesystem::path make_private_folder(const std::filesystem::path& wanted);

/// Empty unless the file and its folder are both this user's, and nobody else may write to either.
std::string read_private_file(const std::filesystem::path& path);

/// Written aside with mode 0600 and renamed, so that a reader never finds a part. Throws std::system_error.
void write_private_file(const std::filesystem::path& path, std::string_view content);

}  // namespace qtune
