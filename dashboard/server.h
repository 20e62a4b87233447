// tune dashboard.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "templates/registry.h"

namespace qtune {

struct DashboardOptions {
  std::optional<std::string> history;
  int port = 8750;                    // 0 takes any that is free
  std::optional<std::string> output;  // a page that works offline, written in place of serving
};

/// Serves the page and its routes on 127.0.0.1 until the process ends. The history is opened for each request, so one
/// that is created or replaced later is seen. visitors.h says which users get an answer.
void show_dashboard(const DashboardOptions& options, const Registry& registry,
                    const std::function<void(const std::string& url)>& on_listening);

}  // namespace qtune
