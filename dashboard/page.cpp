#include "dashboard/page.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace qtune::dashboard {
namespace {

std::string_view file(std::string_view path) { return std::ranges::find(web_files(), path, &SourceFile::path)->text; }

/// `answers` is JSON. A '<' can only be in one of its strings, where an escape keeps it from ending the element.
std::string page_with(std::string_view answers, std::span<const std::string_view> scripts) {
  std::string page(file("index.html"));
  page.append("<style>\n").append(file("style.css")).append("</style>\n");
  page += R"(<script type="application/json" id="answers">)";
  for (const char letter : answers) {
    if (letter == '<') {
      page += R"(\u003c)";
    } else {
      page += letter;
    }
  }
  page.append("</script>\n<script>")
      .append(plotly_files().front().text)
      .append("</script>\n<script type=\"module\">\n");
  for (const std::string_view path : {"elements.js", "table.js", "plots.js"}) page.append(file(path));
  for (const std::string_view path : scripts) page.append(file(path));
  return page + "</script>\n";
}

constexpr std::array<std::string_view, 5> kDashboard{"model.js", "calls.js", "history.js", "task.js", "main.js"};

}  // namespace

std::string live_page() { return page_with("null", kDashboard); }

std::string comparison_page(std::string_view json) {
  return page_with(json, std::array<std::string_view, 1>{"comparison.js"});
}

std::string offline_page(const ShownHistory& shown) {
  std::string answers;
  answer_all(shown, [&](const ApiRequest& request, const std::string& answer) {
    answers += (answers.empty() ? "[[" : ",\n[") + ApiJson(request.route).dump() + "," +
               ApiJson(request.parameters).dump(-1, ' ', /*ensure_ascii=*/false, ApiJson::error_handler_t::replace) +
               "," + answer + "]";
  });
  return page_with(answers + "]", kDashboard);
}

}  // namespace qtune::dashboard
