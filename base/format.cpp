#include "base/format.h"

namespace qtune::text {

std::string vformat(std::string_view pattern, std::format_args values) { return std::vformat(pattern, values); }

}  // namespace qtune::text
