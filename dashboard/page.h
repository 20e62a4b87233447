// The dashboard is one file of HTML, with its styles and scripts inside.
#pragma once

#include <span>
#include <string>

#include "dashboard/routes.h"

namespace qtune::dashboard {

/// A page that asks its server for data.
std::string live_page();

/// A page that holds the answer to every request that it could make.
std::string offline_page(const ShownHistory& shown);

/// The report of tune compare, from its JSON.
std::string comparison_page(std::string_view json);

std::span<const SourceFile> web_files();
std::span<const SourceFile> plotly_files();

}  // namespace qtune::dashboard
