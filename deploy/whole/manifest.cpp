#include "deploy/whole/manifest.h"

#include <nlohmann/json.hpp>

#include "base/message.h"
#include "base/printable.h"
#include "deploy/whole/image.h"
#include "runtime/files.h"
#include "tasks/json.h"
#include "tasks/sources.h"

namespace qtune::whole {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr const char* kFileName = "manifest.json";
constexpr int kVersion = 1;
constexpr std::uintmax_t kMaxManifestBytes = 256 << 20;
constexpr std::uintmax_t kMaxImageBytes = std::uintmax_t{4} << 30;
constexpr int kMaxDepth = 16;

// One list of each struct's fields serves both reading and writing.

void visit(ModelManifest::Kernel& kernel, const auto& field) {
  field("key", kernel.key);
  field("count", kernel.count);
  field("source", kernel.source);
  field("reason", kernel.reason);
  field("template", kernel.template_name);
  field("config", kernel.config);
  field("time_us", kernel.time_us);
  field("checked", kernel.checked);
}

void visit(ModelManifest::Tensor& tensor, const auto& field) {
  field("name", tensor.name);
  field("type", tensor.type);
  field("shape", tensor.shape);
}

void visit(ModelManifest::Step& call, const auto& field) {
  field("kernel", call.kernel);
  field("nodes", call.nodes);
}

void visit(ModelManifest::Sized& signature, const auto& field) {
  field("sizes", signature.sizes);
  field("inputs", signature.inputs);
  field("outputs", signature.outputs);
  field("launches", signature.launches);
  field("arena_bytes", signature.arena_bytes);
  field("calls", signature.calls);
}

void visit(ModelManifest& manifest, const auto& field) {
  field("name", manifest.name);
  field("device", manifest.device);
  field("compiler", manifest.compiler);
  field("model_hash", manifest.model_hash);
  field("image", manifest.image);
  field("weights", manifest.weights);
  field("weight_bytes", manifest.weight_bytes);
  field("kernels", manifest.kernels);
  field("signatures", manifest.signatures);
}

template <class Value>
concept ListOfStructs =
    requires(Value list) { list.emplace_back(); } && std::is_aggregate_v<typename Value::value_type>;

void write_fields(auto& owner, Json& object) {
  visit(owner, [&]<class Value>(const char* name, Value& value) {
    if constexpr (ListOfStructs<Value>) {
      Json& list = object[name] = Json::array();
      for (auto& element : value) write_fields(element, list.emplace_back());
    } else if constexpr (std::is_same_v<Value, std::optional<double>>) {
      object[name] = value ? Json(*value) : Json();
    } else {
      object[name] = value;
    }
  });
}

void read_fields(auto& owner, const Json& object) {
  visit(owner, [&]<class Value>(const char* name, Value& value) {
    const Json& member = object.at(name);
    if constexpr (ListOfStructs<Value>) {
      for (const Json& element : member) read_fields(value.emplace_back(), element);
    } else if constexpr (std::is_same_v<Value, std::optional<double>>) {
      if (!member.is_null()) value = member.get<double>();
    } else {
      member.get_to(value);
    }
  });
}

std::string read_member(const fs::path& folder, const std::string& path, std::uintmax_t most_bytes) try {
  open_source(folder / path, most_bytes);
  return read_file(folder / path);
} catch (const std::invalid_argument& error) {
  refuse("{}: {}", path, error.what());
}

[[noreturn]] void refuse_manifest(std::string_view cause) {
  refuse("{} is damaged ({}); run tune build again", kFileName, cause);
}

ModelManifest parse_manifest(const std::string& text) try {
  const Json file = nests_deeper(text, kMaxDepth) ? Json() : Json::parse(text);
  if (file.at("format") == "qtune-build") refuse("it was built without --whole; run tune build --whole");
  if (file.at("format") != kManifestFormat) refuse_manifest("its format is another program's");
  if (file.at("version") != kVersion) {
    refuse("its version is {} and this build reads up to {}; upgrade qtune", file.at("version").dump(), kVersion);
  }
  ModelManifest manifest;
  read_fields(manifest, file);
  for (const ModelManifest::Sized& signature : manifest.signatures) {
    for (const ModelManifest::Step& call : signature.calls) {
      if (call.kernel >= manifest.kernels.size()) refuse_manifest("a call has no kernel");
    }
  }
  if (fs::path(manifest.weights).has_parent_path() || fs::path(manifest.image).parent_path() != "binaries") {
    refuse_manifest("it names a file in another folder");
  }
  return manifest;
} catch (const Json::exception& error) {
  refuse_manifest(error.what());
}

/// Puts the folder's name before whatever `read` complains of.
auto in_folder(const fs::path& folder, const auto& read) try {
  return read();
} catch (const std::invalid_argument& error) {
  refuse("the build '{}': {}", folder.string(), error.what());
}

}  // namespace

std::string text_of(const ModelManifest& manifest) {
  Json file{{"format", kManifestFormat}, {"version", kVersion}};
  ModelManifest visited = manifest;
  write_fields(visited, file);
  return text::printable_json(file.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace)) + '\n';
}

std::string path_of_image(std::string_view image) { return text::format("binaries/{}.image", identity_of(image)); }

ModelManifest read_model_manifest(const fs::path& folder) {
  return in_folder(folder, [&] { return parse_manifest(read_member(folder, kFileName, kMaxManifestBytes)); });
}

Executable open_folder(const fs::path& folder, const ModelManifest& manifest) {
  return in_folder(folder, [&] {
    std::error_code missing;  // which loading reports
    if (fs::is_other(folder / manifest.weights, missing))
      refuse("{} is no file; run tune build again", manifest.weights);
    Executable executable(read_member(folder, manifest.image, kMaxImageBytes), folder / manifest.weights);
    const std::span signatures(executable.info().signatures, executable.info().signature_count);
    const auto agree = [&](const Signature* own, const ModelManifest::Sized& listed) {
      return executable.keys_of(*own).size() == listed.calls.size();
    };
    if (!std::ranges::equal(signatures, manifest.signatures, agree)) refuse_manifest("its calls are not the image's");
    return executable;
  });
}

}  // namespace qtune::whole
