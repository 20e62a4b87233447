// Models and samples as users have them, and the files that tune quantize leaves.
#include <sys/resource.h>

#include <csignal>

#include "formats/onnx/external_data.h"
#include "formats/onnx/save.h"
#include "tests/quantize/fixture.h"

namespace qtune::test {
namespace {

namespace fs = std::filesystem;

class Inputs : public Quantize {
 protected:
  int samples_in(const std::string& data) const {
    const json result = quantize({"--data", data, "--max-error", "9"});
    return result["calibration_samples"].get<int>() + result["held_out_samples"].get<int>();
  }

  void write_npy(const std::string& file, const Array& row) const {
    const std::string header =
        text::format("{{'descr': '<f4', 'fortran_order': False, 'shape': (1, {}), }}\n", row.shape[1]);
    write_file(at(file),
               std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header + row.bytes);
  }

  void edit(const std::string& file, const std::function<void(onnx::GraphProto&)>& change) const {
    onnx::ModelProto proto = read_model_file(at(file));
    change(*proto.mutable_graph());
    write_file(at(file), proto.SerializeAsString());
  }

  /// A model whose table of 512 floats, all `value`, is external data. The other weights make its own file the larger.
  void write_with_table(float value) const {
    write("float.onnx", "(float[16, 32] x) => (float[16, 32] y)",
          "float[32, 256] w, float[256, 32] v, float[16, 32] table",
          "h = MatMul(x, w)  g = MatMul(h, v)  y = Add(g, table)");
    write_file(at("table.bin"), quantize::array_of({512}, std::vector<float>(512, value)).bytes);
    edit("float.onnx",
         [](onnx::GraphProto& graph) { point_at(*graph.mutable_initializer(2), {"table.bin", 0, 2048}); });
  }

  float table_of(const std::string& file) const {
    return floats(output_of(file, {{"x", quantize::zeros({16, 32})}}))[0];
  }
};

TEST_F(Inputs, EachLayoutOfSamplesGivesThemAll) {
  write("float.onnx", "(float[1, 4] x) => (float[1, 4] y)", "float[4, 4] w", "y = MatMul(x, w)");
  for (const char* folder : {"arrays", "capitals"}) fs::create_directory(at(folder));
  for (int i = 0; i < 8; ++i) {
    write_npy(text::format("arrays/row {}.{}", i, i == 3 ? "NPY" : "npy"), normal({1, 4}, i));
    write_npz(at(text::format("capitals/{}.NPZ", i)), {{"x", normal({1, 4}, i)}});
  }
  write_npz(at("joined.npz"), {{"x", normal({8, 4}, 0)}});
  write_npz(at("stacked.npz"), {{"x", normal({8, 1, 4}, 0)}});
  for (const char* data : {"arrays", "capitals", "joined.npz", "stacked.npz"}) EXPECT_EQ(samples_in(data), 8) << data;

  write("float.onnx", "(float[n] x) => (float[n, 4] y)", "float[1, 4] w, int64[1] axis = {1}",
        "column = Unsqueeze(x, axis)  y = MatMul(column, w)");
  write_npz(at("numbers.npz"), {{"x", normal({8}, 0)}});
  EXPECT_EQ(samples_in("numbers.npz"), 8);
}

TEST_F(Inputs, AnOutputThatIsNoTensorIsJudgedByTheScoresBeforeIt) {
  write("float.onnx", "(float[n, 16] x) => (int64[n] label, seq(map(int64, float)) chances)", "float[16, 3] w",
        R"(h = MatMul(x, w)  p = Softmax(h)  label = ArgMax<axis = 1, keepdims = 0>(p)
           chances = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1, 2]>(p))");
  write_samples(8, [](int i) { return normal({8, 16}, i); });
  const json outputs = quantize()["outputs"];
  ASSERT_EQ(outputs.size(), 1);
  EXPECT_EQ(outputs[0]["name"], "p");
  EXPECT_EQ(load_model(at("int8.onnx")).outputs, (Words{"label", "chances"}));
  EXPECT_EQ(compare()["outputs"].size(), 1);
}

TEST_F(Inputs, ASparseWeightIsAConstant) {
  for (const Extents& indices : {Extents{1, 5}, Extents{0, 1, 1, 2}}) {
    write("float.onnx", "(float[1, 2] x) => (float[1, 3] y)", "float unused", "y = MatMul(x, w)");
    edit("float.onnx", [&](onnx::GraphProto& graph) {
      onnx::SparseTensorProto& sparse = *graph.add_sparse_initializer();
      const std::string bytes(reinterpret_cast<const char*>(indices.data()), 8 * indices.size());
      onnx::GraphProto parts;
      *sparse.mutable_values() = add_initializer(parts, "w", quantize::array_of({2}, std::array{2.0F, 3.0F}));
      *sparse.mutable_indices() =
          add_initializer(parts, "", {Element::s64, indices.size() == 2 ? Extents{2} : Extents{2, 2}, bytes});
      for (const int extent : {2, 3}) sparse.add_dims(extent);
    });
    EXPECT_EQ(quantize({})["quantized"], 1);
    const Array y = output_of("int8.onnx", {{"x", quantize::array_of({1, 2}, std::array{1.0F, 1.0F})}});
    EXPECT_THAT(values_of(y), testing::Pointwise(testing::DoubleNear(1e-3), std::array{0.0, 2.0, 3.0}));
  }
}

TEST_F(Inputs, NoOutputReplacesASampleOrAModelsData) {
  write_with_table(1);
  write_samples(4, [](int i) { return normal({16, 32}, i); });
  quantize({});
  for (const std::string victim : {"data/2.npz", "table.bin"}) {
    const std::string before = read_file(at(victim));
    expect_error({"quantize", "float.onnx", "--data", "data", "-o", victim}, 2, "overwritten");
    expect_error({"compare", "float.onnx", "int8.onnx", "--data", "data", "-o", victim}, 2, "overwritten");
    EXPECT_EQ(read_file(at(victim)), before);
  }
}

TEST_F(Inputs, AFailedWriteLeavesTheOldModelWithItsOwnData) {
  write_with_table(1);
  quantize({});
  fs::permissions(at("int8.onnx.data"), fs::perms::owner_read | fs::perms::owner_write);
  write_with_table(2);
  const auto files = [&] { return std::distance(fs::directory_iterator(at("")), {}); };
  const auto files_before = files();

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit room_for_the_data_alone{4096, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &room_for_the_data_alone);
  const Model model = load_model(at("float.onnx"));
  EXPECT_THROW(save_model(model, at("int8.onnx"), {}), std::runtime_error);
  setrlimit(RLIMIT_FSIZE, &usual);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  EXPECT_EQ(table_of("int8.onnx"), 1);

  quantize({});
  EXPECT_EQ(table_of("int8.onnx"), 2);
  EXPECT_EQ(fs::status(at("int8.onnx.data")).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(files(), files_before);
}

}  // namespace
}  // namespace qtune::test
