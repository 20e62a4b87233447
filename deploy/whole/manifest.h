// The manifest.json of a whole model, and the opening of its folder. docs/guides/whole.md has the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "deploy/whole/executable.h"

namespace qtune::whole {

inline constexpr const char* kManifestFormat = "qtune-model";

struct ModelManifest {
  struct Kernel {
    std::string key;
    std::int64_t count = 0;
    std::string source;  // this and the next four are the lookup's
    std::string reason;
    std::string template_name;
    std::map<std::string, int> config;
    std::optional<double> time_us;
    bool checked = false;
  };

  struct Tensor {
    std::string name;
    std::string type;
    std::vector<std::int64_t> shape;
  };

  struct Step {
    std::size_t kernel = 0;  // a position in `kernels`
    std::vector<std::string> nodes;
  };

  struct Sized {
    std::string sizes;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    std::int64_t launches = 0;
    std::int64_t arena_bytes = 0;
    std::vector<Step> calls;
  };

  std::string name;
  std::string device;
  std::string compiler;
  std::string model_hash;  // of the files that it was built from
  std::string image;       // a path in the folder
  std::string weights;     // likewise
  std::int64_t weight_bytes = 0;
  std::vector<Kernel> kernels;
  std::vector<Sized> signatures;  // in the image's order
};

std::string text_of(const ModelManifest& manifest);

/// Where a folder keeps this image. The path follows from the content, so no build changes a file that an earlier
/// manifest names.
std::string path_of_image(std::string_view image);

/// Each throws std::invalid_argument for a folder that is damaged, of a later version, or built without --whole.
ModelManifest read_model_manifest(const std::filesystem::path& folder);
Executable open_folder(const std::filesystem::path& folder, const ModelManifest& manifest);

}  // namespace qtune::whole
