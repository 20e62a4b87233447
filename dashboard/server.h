#pragma once

#include <functional>
#include <string>

#include "db/history.h"

namespace qtune::dashboard {

/// Serves the page and its routes on 127.0.0.1 until the process ends. `open` is called for each request, from any
/// thread, so a history that is created or replaced later is seen. Port 0 is any that is free. visitors.h says
/// which users get an answer.
void serve(const std::function<History()>& open, const std::string& path, int port,
           const std::function<void(const std::string& url)>& on_listening);

}  // namespace qtune::dashboard
