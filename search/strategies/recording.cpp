#include "search/strategies/recording.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>
#include <set>
#include <span>
#include <stdexcept>

#include "base/format.h"
#include "search/strategies/csv.h"

namespace qtune {
namespace {

constexpr std::string_view kTimeColumn = "time_ms";
constexpr std::size_t kMostMebibytes = 64;
constexpr std::size_t kMostKnobs = 64;

/// One file: its times, and each knob's cells.
struct Sheet {
  std::vector<std::optional<double>> times_ms;
  std::map<std::string, std::vector<std::string>> knobs;
};

/// A cell as its leading number and the rest, which orders "8 kB" before "16 kB", and text before both.
using Parsed = std::pair<std::optional<double>, std::string_view>;

Parsed parse(std::string_view cell) {
  double number = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  if (error != std::errc() || !std::isfinite(number)) return {std::nullopt, cell};
  return {number, cell.substr(end - cell.data())};
}

std::string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  std::array<char, 1 << 16> block;
  while (file.read(block.data(), block.size()).gcount() > 0) {
    content.append(block.data(), file.gcount());
    if (content.size() <= kMostMebibytes << 20) continue;
    throw std::invalid_argument(text::format("it is larger than {} MiB; give a sample of its rows", kMostMebibytes));
  }
  if (!file.eof()) throw std::invalid_argument("it cannot be read; check the path");
  return content;
}

std::optional<double> parse_time(const std::string& cell, int line) {
  const auto [time, rest] = parse(cell);
  if (cell.empty() || (time > 0 && rest.empty())) return time;
  throw std::invalid_argument(text::format(
      "line {} has the time '{}'; write a number above 0, such as 0.25, or nothing for a failure", line, cell));
}

void check_heading(const std::vector<std::string>& names) {
  if (std::ranges::count(names, kTimeColumn) == 0) {
    throw std::invalid_argument("its first row has no column time_ms; name the columns there, with commas between");
  }
  if (names.size() < 2 || names.size() > kMostKnobs + 1) {
    throw std::invalid_argument(text::format("it has {} knob columns; give 1 to {}", names.size() - 1, kMostKnobs));
  }
  for (const std::string& name : names) {
    if (name.empty()) throw std::invalid_argument("a column has no name; name it or remove it");
    if (std::ranges::count(names, name) == 1) continue;
    throw std::invalid_argument(text::format("two columns are named '{}'; rename one", name));
  }
}

Sheet read_sheet(const std::string& path) {
  std::vector<CsvRow> rows = parse_csv(read_text(path));
  if (rows.size() < 2) throw std::invalid_argument("it has no data; give a heading and at least one row");
  const std::vector<std::string>& names = rows.front().cells;
  check_heading(names);
  Sheet sheet;
  for (auto& [line, cells] : std::span(rows).subspan(1)) {
    if (cells.size() != names.size()) {
      throw std::invalid_argument(
          text::format("line {} has {} cells; give it {}, like the heading", line, cells.size(), names.size()));
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i] == kTimeColumn) {
        sheet.times_ms.push_back(parse_time(cells[i], line));
      } else {
        sheet.knobs[names[i]].push_back(std::move(cells[i]));
      }
    }
  }
  return sheet;
}

void check_same_knobs(const Sheet& sheet, const Sheet& first) {
  const auto check = [](const Sheet& one, const Sheet& other, std::string_view verb) {
    for (const auto& [name, cells] : one.knobs) {
      if (other.knobs.contains(name)) continue;
      throw std::invalid_argument(text::format("it {} the column '{}'; give it the space's knobs", verb, name));
    }
  };
  check(first, sheet, "lacks");
  check(sheet, first, "adds");
}

/// The value of each of a knob's cells: itself if all are integers, or else its rank.
std::map<std::string, int> values_of(const std::string& knob, const std::vector<Sheet>& sheets) {
  std::map<std::string, int> values;
  for (const Sheet& sheet : sheets) {
    for (const std::string& cell : sheet.knobs.at(knob)) values.try_emplace(cell);
  }
  std::map<Parsed, int> ranks;
  for (const auto& [cell, value] : values) ranks.try_emplace(parse(cell));
  bool integers = true;
  for (int count = 0; auto& [parsed, rank] : ranks) {
    rank = count++;
    const double number = parsed.first.value_or(NAN);
    integers &= parsed.second.empty() && std::abs(number) < 0x1p31 && number == std::trunc(number);
  }
  for (auto& [cell, value] : values) {
    const Parsed parsed = parse(cell);
    value = integers ? static_cast<int>(parsed.first.value_or(0)) : ranks.at(parsed);
  }
  return values;
}

}  // namespace

std::string to_csv(const Recording& recording) {
  std::set<std::string> names;
  for (const Sample& sample : recording) {
    for (const auto& [name, value] : sample.config) names.insert(name);
  }
  std::string csv;
  for (const std::string& name : names) csv.append(csv_cell(name)).append(",");
  csv.append(kTimeColumn).append("\n");
  for (const auto& [config, time_ms] : recording) {
    for (const std::string& name : names) {
      csv.append(config.contains(name) ? std::to_string(config.at(name)) : "").append(",");
    }
    csv.append(time_ms ? text::format("{:.7g}", *time_ms) : "").append("\n");
  }
  return csv;
}

std::vector<Recording> read_recordings(const std::vector<std::string>& paths) {
  std::vector<Sheet> sheets;
  std::vector<Recording> recordings;
  for (const std::string& path : paths) {
    try {
      sheets.push_back(read_sheet(path));
      check_same_knobs(sheets.back(), sheets.front());
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(text::format("'{}': {}", path, error.what()));
    }
    Recording& recording = recordings.emplace_back();
    for (const std::optional<double> time_ms : sheets.back().times_ms) recording.push_back({{}, time_ms});
  }
  for (const auto& [knob, unused] : sheets.at(0).knobs) {
    const std::map<std::string, int> values = values_of(knob, sheets);
    for (std::size_t file = 0; file < sheets.size(); ++file) {
      for (std::size_t row = 0; const std::string& cell : sheets[file].knobs.at(knob)) {
        recordings[file][row++].config[knob] = values.at(cell);
      }
    }
  }
  return recordings;
}

}  // namespace qtune
