#pragma once

#include <filesystem>
#include <vector>

#include "graph/passes/match.h"

namespace qtune {

/// Throws std::invalid_argument, saying what the model is instead and what to do next.
[[noreturn]] void refuse_without_tasks(const std::filesystem::path& path, const Graph& graph,
                                       const std::vector<ProductNode>& rejections);

}  // namespace qtune
