#include "tuner/worker/protocol.h"

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "tasks/key.h"
#include "text/format.h"

namespace qtune {

using Json = nlohmann::json;

// Found by argument-dependent lookup, so they cannot be in an unnamed namespace.
// NOLINTBEGIN(misc-use-anonymous-namespace)
static void to_json(Json& json, const Schedule& schedule) {
  json = {{"template", schedule.template_name}, {"config", schedule.config}};
}

static void from_json(const Json& json, Schedule& schedule) { schedule = {json.at("template"), json.at("config")}; }

static void to_json(Json& json, const Outcome& outcome) {
  json = {{"status", name_of(outcome.status)}, {"message", outcome.message}, {"time_us", outcome.time_us},
          {"spread", outcome.spread},          {"samples", outcome.samples}, {"binary_hash", outcome.binary_hash}};
}

static void from_json(const Json& json, Outcome& outcome) {
  outcome = {.status = parse_status(json.at("status").get<std::string>()).value(),
             .message = json.at("message"),
             .time_us = json.at("time_us"),
             .spread = json.at("spread"),
             .samples = json.at("samples"),
             .binary_hash = json.at("binary_hash")};
}
// NOLINTEND(misc-use-anonymous-namespace)

namespace protocol {
namespace {

Json fields_of(const Open& open) {
  const auto& [target, max_isa, threads] = open.choice;
  return {{"type", "open"},
          {"target", target ? name_of(*target) : "auto"},
          {"max_isa", name_of(max_isa)},
          {"threads", threads}};
}

Json fields_of(const Prepare& prepare) {
  return {{"type", "prepare"},
          {"key", key_of(prepare.workload)},
          {"seed", prepare.seed},
          {"now", prepare.now},
          {"soon", prepare.soon}};
}

Json fields_of(const Measure& measure) { return {{"type", "measure"}, {"final", measure.is_final}}; }

Json fields_of(const Hello& hello) {
  return {
      {"type", "hello"},    {"device", name_of(hello.device)}, {"compiler", hello.compiler},     {"host", hello.host},
      {"jobs", hello.jobs}, {"uuid", hello.hardware.uuid},     {"driver", hello.hardware.driver}};
}

Json fields_of(const Outcomes& outcomes) { return {{"type", "outcomes"}, {"outcomes", outcomes.each}}; }

Json fields_of(const Failure& failure) { return {{"type", "failure"}, {"outcome", failure.outcome}}; }

Json fields_of(const Error& error) {
  return {{"type", "error"}, {"message", error.message}, {"bad_input", error.bad_input}};
}

/// Two builds with the same protocol may still mean different kernels by one schedule, so both versions must match.
std::string our_version() { return text::format("qtune {} protocol {}", QTUNE_VERSION, kVersion); }

std::string encode_any(const auto& message) {
  Json json = std::visit([](const auto& alternative) { return fields_of(alternative); }, message);
  json["version"] = our_version();
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

auto decode_any(const std::string& line, const auto& read) {
  try {
    const Json json = Json::parse(line);
    if (const std::string theirs = json.at("version"); theirs != our_version()) {
      throw std::invalid_argument(
          text::format("one end of the worker's pipe is {} and the other {}; use one version", our_version(), theirs));
    }
    return read(json.at("type").get<std::string>(), json);
  } catch (const Json::exception& error) {
    throw std::invalid_argument(
        text::format("a line is not of the worker's protocol ({}); tune run starts workers itself", error.what()));
  }
}

std::invalid_argument unknown_type(const std::string& type) {
  return std::invalid_argument(text::format("the worker's protocol has no '{}' here; see docs/architecture.md", type));
}

}  // namespace

std::string encode(const Request& request) { return encode_any(request); }

std::string encode(const Reply& reply) { return encode_any(reply); }

Request decode_request(const std::string& line) {
  return decode_any(line, [](const std::string& type, const Json& json) -> Request {
    if (type == "open") {
      return Open{{parse_target(json.at("target").get<std::string>()), parse_isa(json.at("max_isa").get<std::string>()),
                   json.at("threads")}};
    }
    if (type == "prepare") {
      return Prepare{parse_key(json.at("key").get<std::string>()), json.at("seed"), json.at("now"), json.at("soon")};
    }
    if (type == "measure") return Measure{json.at("final")};
    throw unknown_type(type);
  });
}

Reply decode_reply(const std::string& line) {
  return decode_any(line, [](const std::string& type, const Json& json) -> Reply {
    if (type == "hello") {
      return Hello{parse_device(json.at("device").get<std::string>()),
                   json.at("compiler"),
                   json.at("host"),
                   {json.at("uuid"), json.at("driver")},
                   json.at("jobs")};
    }
    if (type == "outcomes") return Outcomes{json.at("outcomes")};
    if (type == "failure") return Failure{json.at("outcome")};
    if (type == "error") return Error{json.at("message"), json.at("bad_input")};
    throw unknown_type(type);
  });
}

}  // namespace protocol
}  // namespace qtune
