#include "search/strategies/csv.h"

#include <algorithm>
#include <stdexcept>

#include "base/format.h"

namespace qtune {
namespace {

bool consume(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

std::string_view take_until(std::string_view& text, std::string_view stops) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return taken;
}

std::string take_cell(std::string_view& text, int& line) {
  while (consume(text, " ")) continue;
  std::string cell;
  // A doubled quote reads as two quoted runs in a row, with one quote between them.
  for (bool first = true; consume(text, "\""); first = false) {
    cell.append(first ? "" : "\"").append(take_until(text, "\""));
    if (!consume(text, "\"")) throw std::invalid_argument(text::format("line {} opens a quote; close it", line));
  }
  line += static_cast<int>(std::ranges::count(cell, '\n'));
  cell += take_until(text, ",\r\n");
  cell.erase(cell.find_last_not_of(" \t") + 1);
  return cell.erase(0, cell.find_first_not_of(" \t"));
}

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) throw std::invalid_argument("it is not UTF-8 text; save it as that");
  consume(text, "\xEF\xBB\xBF");
  std::vector<CsvRow> rows;
  for (int line = 1; !text.empty(); ++line) {
    CsvRow row{line};
    do {
      row.cells.push_back(take_cell(text, line));
    } while (consume(text, ","));
    consume(text, "\r");
    consume(text, "\n");
    if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(std::move(row));
  }
  return rows;
}

std::string csv_cell(std::string_view text) {
  if (text.find_first_of(",\"\r\n") == std::string_view::npos) return std::string(text);
  std::string cell = "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace qtune
