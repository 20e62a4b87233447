// Results go to stdout and messages to stderr. A model's text may hold control characters; none reaches a terminal.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/feedback.h"
#include "base/staged_file.h"

namespace qtune::cli {

using Json = nlohmann::ordered_json;

/// One line on stderr.
void tell(std::string_view message);

void print_line(std::string_view line);
void print_json(const Json& object);

/// `alignment` has an 'l' or an 'r' for each column. The first row is the heading.
void print_table(std::string_view alignment, std::vector<std::vector<std::string>> rows);

/// For a table: a long formula is cut short, and ends in a hash that tells it from others.
std::string abridged(std::string_view key);

/// With that many decimals, or a dash for none.
std::string fixed(std::optional<double> value, int decimals, std::string_view unit = "");

Json number_or_null(std::optional<double> value);

}  // namespace qtune::cli
