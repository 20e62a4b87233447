#include "formats/autotvm/log.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>
#include <utility>

#include "base/format.h"
#include "formats/autotvm/task.h"
#include "tasks/key.h"
#include "tasks/sources.h"

namespace qtune::autotvm {
namespace {

using Json = nlohmann::json;

constexpr std::uintmax_t kMaxFileBytes = std::uintmax_t{2} << 30;
constexpr std::size_t kMaxLineBytes = 1 << 20;

struct Line {
  std::string target;
  TvmCall call;
  std::optional<double> time_us;
};

/// An extent that is a symbol becomes 0, which no workload has.
std::int64_t number_of(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  return value.is_number_integer() ? value.get<std::int64_t>() : 0;
}

Argument argument_of(const Json& value) {
  if (value.is_string()) return {.word = value};
  const bool is_tensor = value.is_array() && value.size() == 3 && value[0] == "TENSOR";
  Argument argument{.word = is_tensor ? value[2].get<std::string>() : ""};
  for (const Json& number : is_tensor ? value[1] : value) argument.numbers.push_back(number_of(number));
  return argument;
}

/// The result is [costs in seconds, error number, ...].
std::optional<double> time_of(const Json& result) {
  const std::vector<double> costs = result.at(1) == 0 ? result.at(0).get<std::vector<double>>() : std::vector<double>{};
  double sum = 0;
  for (const double cost : costs) sum += cost;
  return sum > 0 ? std::optional(1e6 * sum / static_cast<double>(costs.size())) : std::nullopt;
}

/// Version 0.1 of the format has keys of one letter.
std::optional<Line> parse_line(std::string_view text) {
  try {
    const Json object = Json::parse(text);
    const bool is_old = object.contains("i");
    const Json& input = object.at(is_old ? "i" : "input");
    Line line;  // not in braces: GCC 14 destroys a nested aggregate twice if a later initializer throws
    line.target = input.at(0);
    line.call.name = input.at(1);
    line.time_us = time_of(object.at(is_old ? "r" : "result"));
    for (const Json& value : input.at(2)) line.call.arguments.push_back(argument_of(value));
    return line;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

class Reader {
 public:
  /// A tuning run that was killed leaves half a line, and the next run appends to it: that costs the one line.
  void add(std::string_view text, std::int64_t number) {
    const auto line = parse_line(text);
    if (line) return add(*line, number);
    if (positions_.empty()) {
      throw std::invalid_argument(text::format(
          "line {} is no AutoTVM record; give the file that log_to_file wrote (auto-scheduler logs hold no shapes)",
          number));
    }
    log_.skipped.push_back({text::format("line {}", number), "it is cut short, or is no AutoTVM record"});
  }

  Log finish() && {
    if (!log_.records.empty()) return std::move(log_);
    if (log_.skipped.empty()) throw std::invalid_argument("it holds no record; give the log of a tuning run");
    const auto& [first, reason] = log_.skipped.front();
    throw std::invalid_argument(
        text::format("it holds no task, the first ({}) because {}; give the log of an int8 model", first, reason));
  }

 private:
  void add(const Line& line, std::int64_t number) {
    const auto [entry, is_new] = positions_.try_emplace({line.target, line.call});
    std::optional<std::size_t>& position = entry->second;
    if (is_new) {
      try {
        const Workload workload = workload_of(line.call);
        log_.records.push_back({line.target, line.call.name, workload, data_layout_of(line.call)});
        position = log_.records.size() - 1;
      } catch (const std::invalid_argument& error) {
        log_.skipped.push_back({text::format("{} on line {}", line.call.name, number), error.what()});
      }
    }
    if (!position || !line.time_us) return;
    std::optional<double>& best_us = log_.records[*position].best_us;
    best_us = std::min(*line.time_us, best_us.value_or(*line.time_us));
  }

  Log log_;
  std::map<std::pair<std::string, TvmCall>, std::optional<std::size_t>> positions_;  // in records, unless skipped
};

Log read_lines(std::istream& file) {
  Reader reader;
  std::string buffer(kMaxLineBytes + 1, '\0');
  for (std::int64_t number = 1; !file.eof(); ++number) {
    if (!file.getline(buffer.data(), std::ssize(buffer)) && !file.eof()) {
      throw std::invalid_argument(
          text::format("line {} is past the limit of 1 MiB; put a record on each line", number));
    }
    const std::string_view text(buffer.data(), file.gcount() - (file.eof() ? 0 : 1));  // less its newline
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
      throw std::invalid_argument("it is in UTF-16; save it in UTF-8");
    }
    if (const std::string_view record = without_comment(text); !record.empty()) reader.add(record, number);
  }
  return std::move(reader).finish();
}

}  // namespace

Log read_log(const std::filesystem::path& path) {
  try {
    std::ifstream file = open_source(path, kMaxFileBytes);
    return read_lines(file);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(text::format("AutoTVM log '{}': {}", path.string(), error.what()));
  }
}

TaskList tasks_of(const Log& log) {
  TaskList list;
  std::set<std::string> seen;
  for (const Record& record : log.records) {
    if (seen.insert(key_of(record.workload)).second) list.add({record.workload});
  }
  for (const Skipped& skipped : log.skipped) list.skip(skipped);
  return list;
}

}  // namespace qtune::autotvm
