#include <iostream>

#include "cli/commands.h"
#include "cli/output.h"

namespace qtune::cli {

int execute(const DashboardOptions& command, const Registry& registry) {
  show_dashboard(command, registry, [](const std::string& url) {
    tell("serving until Ctrl-C, at");
    std::cout << url << '\n' << std::flush;
  });
  return kDone;
}

}  // namespace qtune::cli
