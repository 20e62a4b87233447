#include "cli/output.h"

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/printable.h"
#include "runtime/hash.h"

namespace qtune::cli {

void tell(std::string_view message) { std::cerr << "tune: " + text::printable(message) + '\n'; }

void print_line(std::string_view line) { std::cout << text::printable(line) << '\n'; }

void print_json(const Json& object) {
  std::cout << text::printable_json(object.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace))
            << '\n';
}

void print_table(std::string_view alignment, std::vector<std::vector<std::string>> rows) {
  std::vector<std::size_t> widths(alignment.size());
  for (auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = text::printable(row[column]);  // which changes its width
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - row[column].size(), ' ');
      line += (alignment[column] == 'l' ? row[column] + padding : padding + row[column]) + "  ";
    }
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

std::string abridged(std::string_view key) {
  constexpr std::string_view kField = ",formula=";
  constexpr std::size_t kShown = 40;
  const std::size_t field = key.find(kField);
  if (field == std::string_view::npos) return std::string(key);
  const std::string shortened =
      text::format("{}...#{:.6}", key.substr(0, field + kField.size() + kShown), hash_of(std::vector{key}));
  return shortened.size() < key.size() ? shortened : std::string(key);
}

std::string fixed(std::optional<double> value, int decimals, std::string_view unit) {
  return value ? text::format("{:.{}f}{}", *value, decimals, unit) : "-";
}

Json number_or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }

}  // namespace qtune::cli
