// Names come from models, histories and other machines, and may hold characters that a terminal would obey or that
// would reorder a line: the C0 and C1 controls, DEL, the line and paragraph separators, and the bidirectional controls.
#pragma once

#include <string>
#include <string_view>

namespace qtune::text {

/// Writes each such character as \x1b or \u202e, and each byte that is not UTF-8 as \x9b. Newlines are escaped too.
std::string printable(std::string_view text);

/// The same JSON value, with such characters in its strings written as \u009b. `json` is valid, and so has its C0
/// controls escaped already.
std::string printable_json(std::string_view json);

}  // namespace qtune::text
