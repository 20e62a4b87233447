// A kernel for each task of a whole model.
#pragma once

#include <span>

#include "base/feedback.h"
#include "deploy/emit/build.h"
#include "tasks/recipe.h"

namespace qtune::whole {

/// Each task's best kernel, with its binary left for the caller to compile. But where a node's tasks at different sizes
/// would pack its weights differently, the largest that was tuned decides, and the others follow it: a tuned one with
/// its fastest record that packs so, and an untuned one with the nearest such config. A notice tells of any that
/// cannot.
aot::Build choose_kernels(const std::string& name, std::span<const Recipe> recipes, const History& history,
                          const Device& device, const std::string& compiler, const Feedback& feedback);

}  // namespace qtune::whole
