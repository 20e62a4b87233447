// Holds each task of a model against ONNX Runtime: the reference, given the operands that ONNX Runtime saw, must give
// what ONNX Runtime computed at the end of the nodes that the task covers.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "formats/onnx/extract.h"

namespace qtune {

/// Errors are steps of an integer output, or parts of the largest value of a float one.
struct Agreement {
  std::string node;
  std::string key;
  double error = 0;            // the largest
  double allowed = 0;          // 0 where ONNX Runtime computes in integers too
  std::int64_t differing = 0;  // outputs that are not identical
  std::int64_t outputs = 0;
  std::int64_t distinct = 0;  // values among them, up to 256: with few, a check proves little
  bool is_recorded = false;   // the output came from a file, and not from ONNX Runtime

  bool holds() const { return error <= allowed; }
};

/// One for each matched node and each combination of sizes, on seeded random inputs.
std::vector<Agreement> measure_agreement(const std::filesystem::path& path, const ShapeOptions& shapes);

/// On the input_N.pb files of a folder. Where a task ends at an output of the model, output_N.pb is what it must give.
std::vector<Agreement> measure_recorded_agreement(const std::filesystem::path& path, const std::filesystem::path& data);

}  // namespace qtune
