// The dashboard's data. docs/dashboard.md describes each route; a released field is never taken away.
#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "db/history.h"

namespace qtune::dashboard {

using Json = nlohmann::json;

struct Subject {
  const History& history;  // one that History::read_as_current opened
  std::string path;        // as it was typed, for the commands that the page suggests
};

/// /api/ROUTE?NAME=VALUE
struct Request {
  std::string route;
  std::map<std::string, std::string> parameters;

  /// Throws NotFound.
  const std::string& at(const std::string& name) const;
};

class NotFound : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// The text of a JSON object, all of one moment.
std::string answer(const Subject& subject, const Request& request);

/// Each request that the page can make, with its answer.
void answer_all(const Subject& subject, const std::function<void(const Request&, const std::string&)>& visit);

// The routes that have files of their own.
Json model_route(const Subject& subject, const Request& request);
Json convergence_route(const Subject& subject, const Request& request);
Json task_route(const Subject& subject, const Request& request);

/// An object for each row.
Json rows_of(const Subject& subject, const std::string& sql, const std::vector<sqlite::Value>& parameters = {});

/// The same, of a query that must find one. Throws NotFound.
Json row_of(const Subject& subject, std::string_view what, const std::string& sql, const std::string& name);

}  // namespace qtune::dashboard
