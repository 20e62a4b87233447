#pragma once

#include <istream>
#include <string>

namespace qtune {

/// The first processor's name in the text of /proc/cpuinfo. Clouds give every generation one name with no part number,
/// so such a name gets the family and model added: "AMD EPYC (family 25 model 17)".
std::string cpu_name(std::istream& cpuinfo);

}  // namespace qtune
