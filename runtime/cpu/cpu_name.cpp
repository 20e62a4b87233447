#include "runtime/cpu/cpu_name.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <sstream>
#include <vector>

#include "base/format.h"

namespace qtune {
namespace {

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::string close_up_spaces(const std::string& text) {
  std::string joined;
  for (const std::string& word : words_of(text)) joined.append(joined.empty() ? "" : " ").append(word);
  return joined;
}

/// Such as 7763, 9R14, 8375C or E5-2686. A clock rate is none, and nor is an engineering sample's 0000.
bool is_part_number(const std::string& word) {
  const auto digits = std::ranges::count_if(word, [](char letter) { return letter >= '0' && letter <= '9'; });
  return digits >= 3 && !word.ends_with("Hz") && !word.starts_with("0000");
}

}  // namespace

std::string cpu_name(std::istream& cpuinfo) {
  std::map<std::string, std::string> fields;
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {  // a blank line ends a processor
    const std::size_t colon = line.find(':');
    fields.emplace(close_up_spaces(line.substr(0, colon)), close_up_spaces(line.substr(colon + 1)));
  }
  std::string name = fields["model name"].empty() ? "CPU" : fields["model name"];
  if (std::ranges::any_of(words_of(name), is_part_number) || !fields.contains("cpu family")) return name;
  return text::format("{} (family {} model {})", name, fields["cpu family"], fields["model"]);
}

}  // namespace qtune
