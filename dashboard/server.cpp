#include "dashboard/server.h"

#include <httplib.h>

#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/staged_file.h"
#include "dashboard/page.h"
#include "dashboard/visitors.h"
#include "db/commands.h"

namespace qtune::dashboard {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
constexpr const char* kJson = "application/json";

/// Guards against DNS rebinding: a web page can point its own name at this machine, but cannot make the Host header
/// say localhost. The port is ignored, since ssh -L may forward any.
bool is_local(const std::string& host) {
  const std::string name = host.starts_with('[') ? host.substr(0, host.find(']') + 1) : host.substr(0, host.find(':'));
  return name == kLoopback || name == "localhost" || name == "[::1]";
}

void refuse(httplib::Response& response, int status, std::string_view message) {
  response.status = status;
  response.set_content(
      ApiJson{{"error", message}}.dump(-1, ' ', /*ensure_ascii=*/true, ApiJson::error_handler_t::replace), kJson);
}

httplib::Server::HandlerResponse screen(const httplib::Request& request, httplib::Response& response,
                                        const std::string& history) {
  const auto user = user_of_client({request.remote_addr, request.remote_port}, {kLoopback, request.local_port});
  if (!is_local(request.get_header_value("Host"))) {
    refuse(response, httplib::Forbidden_403, "this server answers only to localhost; from elsewhere, use ssh -L");
  } else if (!may_see(user, history)) {
    refuse(response, httplib::Forbidden_403,
           "this is another user's dashboard; if you can open the history, run tune dashboard on it yourself");
  } else if (request.method != "GET" && request.method != "HEAD") {
    refuse(response, httplib::MethodNotAllowed_405, "the dashboard only reads; use GET");
  } else {
    return httplib::Server::HandlerResponse::Unhandled;
  }
  return httplib::Server::HandlerResponse::Handled;
}

/// The port that was bound, or -1.
int bind_port(httplib::Server& server, int port) {
  if (port == 0) return server.bind_to_any_port(kLoopback);
  return server.bind_to_port(kLoopback, port) ? port : -1;
}

/// `open` is called for each request, from any thread.
void serve(const std::function<History()>& open, const std::string& path, int port,
           const std::function<void(const std::string& url)>& on_listening) {
  httplib::Server server;
  // The library's default lets a second server share the port, and half of the requests with it.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.set_default_headers(
      {{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}, {"X-Frame-Options", "DENY"}});
  server.set_pre_routing_handler(
      [&](const httplib::Request& request, httplib::Response& response) { return screen(request, response, path); });
  server.Get("/", [page = live_page()](const httplib::Request&, httplib::Response& response) {
    response.set_content(page, "text/html; charset=utf-8");
  });
  server.Get("/api/:route", [&](const httplib::Request& request, httplib::Response& response) {
    try {
      const ApiRequest question{request.path_params.at("route"), {request.params.begin(), request.params.end()}};
      response.set_content(answer({open(), path}, question), kJson);
    } catch (const NotFound& error) {
      refuse(response, httplib::NotFound_404, error.what());
    } catch (const std::invalid_argument& error) {
      refuse(response, httplib::BadRequest_400, error.what());
    } catch (const std::bad_alloc&) {
      refuse(response, httplib::InternalServerError_500, "there is not enough memory; free some");
    } catch (const std::exception& error) {
      refuse(response, httplib::InternalServerError_500, error.what());
    }
  });

  const int bound = bind_port(server, port);
  if (bound < 0)
    throw std::runtime_error(text::format("port {} is taken or closed to you; give another --port, or 0", port));
  on_listening(text::format("http://{}:{}/", kLoopback, bound));
  server.listen_after_bind();
}

}  // namespace
}  // namespace qtune::dashboard

void qtune::show_dashboard(const DashboardOptions& options, const Registry& registry,
                           const std::function<void(const std::string& url)>& on_listening) {
  const std::string path = options.history.value_or(kDefaultHistory);
  const auto open = [&] { return open_history(options.history, registry, History::read_as_current); };
  const History history = open();  // a bad history is refused before anything is served
  if (options.output) {
    const Destination page(*options.output, {path});
    write_output(page, dashboard::offline_page({history, path}));
  } else {
    dashboard::serve(open, path, options.port, on_listening);
  }
}
