// The dashboard's data. docs/guides/dashboard.md describes each route; a released field is never taken away.
#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "db/history.h"

namespace qtune::dashboard {

using ApiJson = nlohmann::json;

struct ShownHistory {
  const History& history;  // one that History::read_as_current opened
  std::string path;        // as it was typed, for the commands that the page suggests
};

/// /api/ROUTE?NAME=VALUE
struct ApiRequest {
  std::string route;
  std::map<std::string, std::string> parameters;

  /// Throws NotFound.
  const std::string& at(const std::string& name) const;
};

class NotFound : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// The text of a JSON object, read from one snapshot of the history.
std::string answer(const ShownHistory& shown, const ApiRequest& request);

/// Each request that the page can make, with its answer.
void answer_all(const ShownHistory& shown, const std::function<void(const ApiRequest&, const std::string&)>& visit);

// The routes that have files of their own.
ApiJson model_route(const ShownHistory& shown, const ApiRequest& request);
ApiJson convergence_route(const ShownHistory& shown, const ApiRequest& request);
ApiJson task_route(const ShownHistory& shown, const ApiRequest& request);

/// Runs a query, and gives a JSON object for each row.
ApiJson rows_of(const ShownHistory& shown, const std::string& sql, const std::vector<sqlite::Value>& parameters = {});

/// The first row of a query for the `what` that is called `name`. Throws NotFound if there is none.
ApiJson row_of(const ShownHistory& shown, std::string_view what, const std::string& sql, const std::string& name);

}  // namespace qtune::dashboard
