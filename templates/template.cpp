#include "templates/template.h"

#include <sstream>
#include <stdexcept>

#include "base/format.h"
#include "base/parse.h"

namespace qtune {

Schedule parse_schedule(const std::string& text) {
  Schedule schedule;
  std::istringstream words(text);
  words >> schedule.template_name;
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    const auto value = text::parse_integer<int>(std::string_view(word).substr(equals + 1));
    if (equals == std::string::npos || !value || !schedule.config.emplace(word.substr(0, equals), *value).second) {
      throw std::invalid_argument(text::format("the schedule has '{}'; give each knob once, as name=number", word));
    }
  }
  return schedule;
}

}  // namespace qtune
