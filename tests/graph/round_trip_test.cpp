// A model goes into a Graph and comes out whole, and edits keep its nodes' identities.
#include <onnx/onnx_pb.h>

#include <random>

#include "base/format.h"
#include "formats/onnx/load.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/runtime.h"
#include "formats/onnx/save.h"
#include "graph/editor.h"
#include "graph/passes/fences.h"
#include "graph/passes/prune.h"
#include "tests/graph/fixture.h"

namespace qtune {
namespace {

using testing::ElementsAre;

/// A chain of nodes from one float[4, 32] to another. Sibling subgraphs use the same names, and read outer tensors.
std::string random_chain(std::mt19937& random, std::string from, const std::string& result, int depth) {
  std::string nodes;
  for (int i = 0; i < 4; ++i) {
    const std::string to = text::format("t{}_{}", depth, i);
    const auto subgraph = [&] { return random_chain(random, from, text::format("r{}", depth), depth + 1); };
    switch (random() % (depth < 2 ? 7 : 5)) {
      case 0: nodes += text::format("{} = MatMul({}, square) ", to, from); break;
      case 1: nodes += text::format("{} = LeakyRelu<alpha = 0.{}>({}) ", to, 1 + random() % 9, from); break;
      case 2: nodes += text::format("{} = com.microsoft.Gelu({}) ", to, from); break;
      case 3:
        nodes += text::format("{0}a, {0}b = Split<axis = 1, num_outputs = 2>({1}) {0} = Concat<axis = 1>({0}b, {0}a) ",
                              to, from);
        break;
      case 4:
        nodes += text::format("{0}c = Constant<value = float[1] {{0.{2}}}>() {0} = Add({1}, {0}c) ", to, from,
                              random() % 99);
        break;
      case 5: {
        const std::string then_nodes = subgraph();
        nodes += text::format(
            "{0} = If(flag) <then_branch = yes () => (float[4, 32] r{1}) {{ {2} }}, "
            "else_branch = no () => (float[4, 32] r{1}) {{ {3} }}> ",
            to, depth, then_nodes, subgraph());
        break;
      }
      default:
        nodes += text::format(
            "{0} = Loop(twice, \"\", {1}) <body = body (int64 i{2}, bool go{2}, float[4, 32] sum{2}) => "
            "(bool on{2}, float[4, 32] next{2}) {{ {3} on{2} = Identity(go{2}) next{2} = Add(sum{2}, r{2}) }}> ",
            to, from, depth, subgraph());
    }
    from = to;
  }
  return nodes + text::format("{} = Tanh({}) ", result, from);
}

/// Runs the bytes as they are, with no Graph on the way.
std::string result_of(const std::string& model, bool flag) {
  std::vector<float> values(128);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 13) / 13 - 0.5F;
  const Array x{Element::f32, {4, 32}, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)}};
  const Array condition{Element::boolean, {}, std::string(1, flag ? '\1' : '\0')};
  Feed feed;
  feed.emplace_back("x", borrow(x));
  feed.emplace_back("flag", borrow(condition));
  return copy_of(RuntimeSession(model, {"y"}, {RuntimeMode::once}).run(feed).front()).bytes;
}

using RoundTrip = ModelTest;

TEST_F(RoundTrip, ComputesTheSame) {
  int with_two_results = 0;
  for (std::uint32_t seed = 0; seed < 24; ++seed) {
    std::mt19937 random(seed);
    const std::filesystem::path path = write({.inputs = "float[4, 32] x, bool flag",
                                              .constants = "float[32, 32] square, int64 twice = {2}",
                                              .nodes = random_chain(random, "x", "y", 0),
                                              .outputs = "float[4, 32] y"});
    const std::string original = read_file(path);
    const std::string written = serialize(load_model(path));
    for (const bool flag : {false, true}) EXPECT_EQ(result_of(written, flag), result_of(original, flag)) << seed;
    with_two_results += result_of(original, false) != result_of(original, true) ? 1 : 0;
  }
  EXPECT_GE(with_two_results, 6) << "too few models have branches";
}

/// Every field is spelled as the writer spells it, so the messages must be equal to the byte.
TEST_F(RoundTrip, KeepsWhatNoPassUnderstands) {
  const std::filesystem::path path =
      write({.inputs = "float[batch, ?] x, seq(float[2]) list",
             .constants = R"(string[2] words = {"one", "two"}, int4[3] nibbles = {33, 3}, float[32, 32] square)",
             .nodes = R"(y, z = custom.Conv<floats = [0.5, 2.0], strings = ["a", "b"], word = "w">(
                             x, "", list, words, nibbles, square))",
             .outputs = "float[batch, 2] y, map(int64, float) z"});
  onnx::ModelProto proto = read_model_file(path);
  proto.set_producer_name("an exporter");
  onnx::StringStringEntryProto& property = *proto.add_metadata_props();
  property.set_key("labels");
  property.set_value("cat,dog");
  onnx::GraphProto& graph = *proto.mutable_graph();
  graph.set_doc_string("of the graph");
  graph.mutable_node(0)->set_doc_string("of the node");
  graph.mutable_input(0)->set_doc_string("of the input");
  discard_if(*graph.mutable_initializer(), [&](const onnx::TensorProto& tensor) {
    return std::ranges::count(graph.node(0).input(), tensor.name()) == 0;
  });
  graph.mutable_initializer(0)->set_doc_string("of the constant");
  graph.clear_value_info();
  write_file(path, proto.SerializeAsString());

  const Model model = load_model(path);
  EXPECT_EQ(model.graph.nodes.at(0).op, "custom.Conv");
  onnx::ModelProto written;
  ASSERT_TRUE(written.ParseFromString(serialize(model)));
  EXPECT_EQ(written.DebugString(), proto.DebugString());
}

TEST_F(RoundTrip, EditsKeepIdentitiesAndShareConstants) {
  const Graph graph = load_model(write({.nodes = R"(unused = Neg(a)
                                                    x = DequantizeLinear(a, a_step)
                                                    v = DequantizeLinear(w, w_scale)
                                                    y = MatMul(x, v))"}))
                          .graph;
  Editor editor(graph);
  for (const Node& node : editor.source_nodes()) editor.add(node);
  const Graph edited = with_fences(pruned(editor.finish()));
  std::vector<std::string> ops;
  std::set<std::size_t> identities;
  for (const Node& node : edited.nodes) {
    ops.push_back(node.op);
    identities.insert(node.identity);
  }
  EXPECT_THAT(ops, ElementsAre("DequantizeLinear", "DequantizeLinear", "Sum", "Sum", "MatMul"));
  EXPECT_EQ(identities.size(), ops.size());
  EXPECT_EQ(edited.producer("y")->identity, graph.producer("y")->identity);
  EXPECT_FALSE(identities.contains(graph.producer("unused")->identity));
  EXPECT_EQ(edited["w"].stored, graph["w"].stored);
}

}  // namespace
}  // namespace qtune
