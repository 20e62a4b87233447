#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/printable.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace qtune::cli {
namespace {

std::string text_of(const sqlite::Value& value, bool in_full) {
  if (const auto* real = std::get_if<double>(&value))
    return in_full ? text::format("{}", *real) : text::format("{:.6g}", *real);
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  return std::holds_alternative<std::string>(value) ? std::get<std::string>(value) : "";
}

/// Text that a spreadsheet would take for a formula gets the apostrophe that marks text there.
std::string csv_field(const sqlite::Value& value) {
  std::string text = text_of(value, /*in_full=*/true);
  if (!std::holds_alternative<std::string>(value)) return text;
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

void print_csv_row(const std::vector<sqlite::Value>& row) {
  static const bool kOnTerminal = isatty(STDOUT_FILENO) != 0;  // CSV has no escapes, so a file gets the text as it is
  for (const sqlite::Value& value : row) {
    const std::string field = csv_field(value);
    std::cout << (kOnTerminal ? text::printable(field) : field) << (&value == &row.back() ? '\n' : ',');
  }
}

void print_aligned(const sqlite::ResultSet& table) {
  std::string alignment(table.columns.size(), 'r');
  std::vector<std::vector<std::string>> rows{table.columns};
  for (const auto& row : table.rows) {
    rows.emplace_back();
    for (std::size_t column = 0; column < row.size(); ++column) {
      rows.back().push_back(text_of(row[column], /*in_full=*/false));
      if (std::holds_alternative<std::string>(row[column])) alignment[column] = 'l';
    }
  }
  print_table(alignment, std::move(rows));
}

Json to_json(const sqlite::ResultSet& table) {
  Json rows = Json::array();
  for (const auto& row : table.rows) {
    Json& object = rows.emplace_back();
    for (std::size_t column = 0; const std::string& name : table.columns) {
      if (object.contains(name))
        throw std::invalid_argument(text::format("two columns are named '{}'; rename one with AS", name));
      object[name] = std::visit([](const auto& each) { return Json(each); }, row[column++]);
    }
  }
  return {{"columns", table.columns}, {"rows", rows}};
}

}  // namespace

int execute(const SqlCommand& command, const Registry& registry) {
  const sqlite::ResultSet table = query_history(command, registry);
  if (command.json) {
    print_json(to_json(table));
  } else if (command.csv) {
    print_csv_row({table.columns.begin(), table.columns.end()});
    std::ranges::for_each(table.rows, print_csv_row);
  } else {
    print_aligned(table);
  }
  return kDone;
}

}  // namespace qtune::cli
