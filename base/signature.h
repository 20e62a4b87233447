// Recognising a history by its header, without SQLite.
#pragma once

#include <istream>

namespace qtune {

/// A history's PRAGMA application_id.
inline constexpr int kApplicationId = 0x7174756e;  // "qtun"

/// Whether `file` begins with the header of an SQLite database that has that id.
bool has_history_signature(std::istream& file);

}  // namespace qtune
