// What tune build wrote, compiled by the system's C compiler and held against the reference.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "deploy/launcher/kernels.h"
#include "runtime/backend.h"
#include "runtime/shared_library.h"
#include "tasks/workload.h"
#include "tuner/measure/placement.h"

namespace qtune::test {

/// A build of the default name. Its library links nothing of qtune's. Throws if the compiler has anything to say.
struct Launchers {
  explicit Launchers(const std::filesystem::path& folder);

  SharedLibrary library;
  QTUNE_IMPORT(kernels_last_error);
  QTUNE_IMPORT(kernels_load);
  QTUNE_IMPORT(kernels_free);
  QTUNE_IMPORT(kernels_find);
  QTUNE_IMPORT(kernels_choose);
  QTUNE_IMPORT(kernels_launch);

  /// These three throw the last error.
  std::shared_ptr<kernels_module> load() const;
  const kernels_launcher* find(const std::string& name) const;
  kernels_choice choose(const kernels_launcher* launcher, const Workload& workload) const;
};

/// Packs raw weights and runs, between guard bands; says what is wrong, if anything is. With no gaps it gives null
/// strides. With gaps a GPU runs from a graph, whose capture fails if a launcher allocates or synchronizes.
std::optional<std::string> check_launcher(const Launchers& launchers, const kernels_module* loaded,
                                          const std::string& name, Backend& backend, const Workload& workload,
                                          Placement placement = {});

}  // namespace qtune::test
