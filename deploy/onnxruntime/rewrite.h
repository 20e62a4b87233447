// Puts qtune's operators in the place of the nodes that the importer matched. docs/infer.md is the manual.
#pragma once

#include <string>
#include <vector>

#include "deploy/onnxruntime/format.h"
#include "graph/passes/match.h"

namespace qtune::ort {

struct Replacements {
  importer::Graph graph;  // with only the shapes that hold for any inputs
  std::vector<importer::Match> matches;
  Layout layout = Layout::nhwc;  // of the convolutions' kernels
  std::vector<Choice> choices;   // one for each match

  /// That of the kernel.
  Workload workload_of(const importer::Match& match) const;
};

/// Leaves the choices empty. Finds at least one match, or throws std::invalid_argument.
Replacements find_replacements(const importer::Model& model, const importer::InputShapes& shapes, Layout layout);

/// It takes any shapes that differ from those matched only in its kernels' run-time sizes.
importer::Skeleton rewrite(const importer::Model& model, const Replacements& replacements);

/// Whether the node leaves its padding for the runtime to work out.
bool has_implicit_padding(const importer::Node& node);

enum class Padding { as_given, spelled_out };

/// For each match, the tensors in which its operator and its own nodes give their results.
struct SideBySide {
  importer::Skeleton skeleton;
  std::vector<std::string> ours;
  std::vector<std::string> theirs;
};

/// Each operator, and beside it the nodes that it replaces, in a form that cannot saturate. Both read the same tensors.
/// The rest of the model reads the operator's result, and so runs even where ONNX Runtime cannot run those nodes.
SideBySide add_side_by_side(const importer::Model& model, const Replacements& replacements, Padding padding);

}  // namespace qtune::ort
