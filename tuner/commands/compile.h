// What the commands that build share.
#pragma once

#include "deploy/emit/build.h"
#include "tuner/commands/commands.h"

namespace qtune {

/// Gives each kernel its binary. Each distinct program is compiled once, and as many at a time as there are cores.
void compile_kernels(aot::Build& build, const Compiler& compiler);

BuildReport report_of(const aot::Build& build, bool written);

/// Throws std::invalid_argument if --layout asks a whole model for another layout than the one that it keeps.
void require_own_layout(const SourceOptions& source);

/// Of a model's file and its external data. A whole build keeps it, since it holds that model's weights.
std::string hash_of_files(const Paths& files);

}  // namespace qtune
