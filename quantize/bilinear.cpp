#include "quantize/bilinear.h"

#include "graph/editor.h"

namespace qtune::quantize {
namespace {

Session session_for(const std::string& op, const Node& node) {
  static const Model kBlank = blank_model({"a", "w"});
  Draft draft{op, {"a", "w"}};
  const auto copy_integer = [&](const char* name) {
    if (node.numbers.contains(name)) draft.attributes[name] = static_cast<std::int64_t>(node.numbers.at(name));
  };
  if (op == "Gemm") copy_integer("transA"), copy_integer("transB");
  if (op.starts_with("Conv")) {
    draft.attributes.insert(node.lists.begin(), node.lists.end());
    draft.attributes.insert(node.words.begin(), node.words.end());
    copy_integer("group");
  }
  Editor editor(kBlank.skeleton);
  const std::string result = editor.add(draft);
  return {kBlank, editor.result(), {{result}}, /*threads=*/1};
}

}  // namespace

Bilinear::Bilinear(const std::string& op, const Node& node) : session_(session_for(op, node)) {}

}  // namespace qtune::quantize
