#include <iostream>

#include "dashboard/page.h"
#include "dashboard/server.h"
#include "cli/commands.h"
#include "cli/lookup_flags.h"
#include "cli/output.h"

namespace qtune::cli {

int execute(const Dashboard& command) {
  const std::string path = command.history.value_or(kDefaultHistory);
  const auto open = [&] { return open_history(command.history, History::read_as_current); };
  const History history = open();
  if (command.output) {
    const Destination page(*command.output, {path});
    write_output(page, dashboard::offline_page({history, path}));
    return kDone;
  }
  dashboard::serve(open, path, command.port, [](const std::string& url) {
    tell("serving until Ctrl-C, at");
    std::cout << url << '\n' << std::flush;
  });
  return kDone;
}

}  // namespace qtune::cli
