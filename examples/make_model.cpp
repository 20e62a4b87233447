// Writes the example models, which have random weights, and samples of their inputs. The default is one transformer
// encoder layer that is already quantized, whose eight matmuls make six tasks. --float is the tutorial's float layer,
// and --classifier a small float model that goes from token ids to logits.
#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "examples/text_model.h"

namespace {

namespace fs = std::filesystem;

/// BERT-base's width, for 128 tokens, in the QDQ form.
constexpr const char* kInt8Layer = R"(
<ir_version: 8, opset_import: ["" : 17], producer_name: "qtune">
encoder_layer (float[1, 128, 768] tokens) => (float[1, 128, 768] encoded)
<
  int8[768, 768] query_w,   float[768] query_w_scale,   float[768] query_bias,
  int8[768, 768] key_w,     float[768] key_w_scale,     float[768] key_bias,
  int8[768, 768] value_w,   float[768] value_w_scale,   float[768] value_bias,
  int8[768, 768] merge_w,   float[768] merge_w_scale,   float[768] merge_bias,
  int8[768, 3072] expand_w, float[3072] expand_w_scale, float[3072] expand_bias,
  int8[3072, 768] reduce_w, float[768] reduce_w_scale,  float[768] reduce_bias,
  float[768] norm1_gain, float[768] norm1_bias, float[768] norm2_gain, float[768] norm2_bias,

  float step = {0.04}, float fine_step = {0.01}, float probability_step = {0.0078125},
  int8 zero = {0}, int8 relu_zero = {-128},
  float root_of_head_size = {8}, int64[4] heads_shape = {1, 128, 12, 64}, int64[3] tokens_shape = {1, 128, 768}
>
{
  tokens_q = QuantizeLinear(tokens, step, zero)
  x = DequantizeLinear(tokens_q, step, zero)

  # Query, key and value: one task, with the bias and the output's quantization folded in.
  query_weight = DequantizeLinear<axis = 1>(query_w, query_w_scale)
  [query] query_sum = MatMul(x, query_weight)
  query_real = Add(query_sum, query_bias)
  query_q = QuantizeLinear(query_real, step, zero)

  key_weight = DequantizeLinear<axis = 1>(key_w, key_w_scale)
  [key] key_sum = MatMul(x, key_weight)
  key_real = Add(key_sum, key_bias)
  key_q = QuantizeLinear(key_real, step, zero)

  value_weight = DequantizeLinear<axis = 1>(value_w, value_w_scale)
  [value] value_sum = MatMul(x, value_weight)
  value_real = Add(value_sum, value_bias)
  value_q = QuantizeLinear(value_real, step, zero)

  # Attention, over 12 heads: two batched matmuls, which read the heads where they lie.
  query_all = DequantizeLinear(query_q, step, zero)
  query_split = Reshape(query_all, heads_shape)
  queries = Transpose<perm = [0, 2, 1, 3]>(query_split)
  key_all = DequantizeLinear(key_q, step, zero)
  key_split = Reshape(key_all, heads_shape)
  keys = Transpose<perm = [0, 2, 3, 1]>(key_split)
  value_all = DequantizeLinear(value_q, step, zero)
  value_split = Reshape(value_all, heads_shape)
  values = Transpose<perm = [0, 2, 1, 3]>(value_split)

  [attention_scores] scores = MatMul(queries, keys)
  logits = Div(scores, root_of_head_size)
  softmax = Softmax<axis = -1>(logits)
  softmax_q = QuantizeLinear(softmax, probability_step, zero)
  probabilities = DequantizeLinear(softmax_q, probability_step, zero)
  [attention_context] context_heads = MatMul(probabilities, values)
  context_split = Transpose<perm = [0, 2, 1, 3]>(context_heads)
  context_real = Reshape(context_split, tokens_shape)
  context_q = QuantizeLinear(context_real, step, zero)
  context = DequantizeLinear(context_q, step, zero)

  # The heads merge. The bias and the residual fold, and the output stays float.
  merge_weight = DequantizeLinear<axis = 1>(merge_w, merge_w_scale)
  [attention_output] merge_sum = MatMul(context, merge_weight)
  merged = Add(merge_sum, merge_bias)
  attended = Add(merged, tokens)
  normed = LayerNormalization(attended, norm1_gain, norm1_bias)
  normed_q = QuantizeLinear(normed, step, zero)
  y = DequantizeLinear(normed_q, step, zero)

  # The feed-forward block. Its first layer folds a bias, a Relu and a quantization with a zero point.
  expand_weight = DequantizeLinear<axis = 1>(expand_w, expand_w_scale)
  [feed_forward_in] expand_sum = MatMul(y, expand_weight)
  expanded = Add(expand_sum, expand_bias)
  rectified = Relu(expanded)
  hidden_q = QuantizeLinear(rectified, fine_step, relu_zero)
  hidden = DequantizeLinear(hidden_q, fine_step, relu_zero)

  reduce_weight = DequantizeLinear<axis = 1>(reduce_w, reduce_w_scale)
  [feed_forward_out] reduce_sum = MatMul(hidden, reduce_weight)
  reduced = Add(reduce_sum, reduce_bias)
  summed = Add(reduced, normed)
  encoded = LayerNormalization(summed, norm2_gain, norm2_bias)
}
)";

/// MiniLM's width, for any number of tokens.
constexpr const char* kFloatLayer = R"(
<ir_version: 8, opset_import: ["" : 17], producer_name: "qtune">
encoder_layer (float[1, sequence, 384] tokens) => (float[1, sequence, 384] encoded)
<
  float[384, 384] query_w,   float[384] query_bias,   float[384, 384] key_w,     float[384] key_bias,
  float[384, 384] value_w,   float[384] value_bias,   float[384, 384] merge_w,   float[384] merge_bias,
  float[384, 1536] expand_w, float[1536] expand_bias, float[1536, 384] reduce_w, float[384] reduce_bias,
  float[384] norm1_gain, float[384] norm1_bias, float[384] norm2_gain, float[384] norm2_bias,
  float root_of_head_size = {5.656854}, int64[4] heads_shape = {1, -1, 12, 32}, int64[3] tokens_shape = {1, -1, 384}
>
{
  [query] query_sum = MatMul(tokens, query_w)
  query_all = Add(query_sum, query_bias)
  query_split = Reshape(query_all, heads_shape)
  queries = Transpose<perm = [0, 2, 1, 3]>(query_split)
  [key] key_sum = MatMul(tokens, key_w)
  key_all = Add(key_sum, key_bias)
  key_split = Reshape(key_all, heads_shape)
  keys = Transpose<perm = [0, 2, 3, 1]>(key_split)
  [value] value_sum = MatMul(tokens, value_w)
  value_all = Add(value_sum, value_bias)
  value_split = Reshape(value_all, heads_shape)
  values = Transpose<perm = [0, 2, 1, 3]>(value_split)

  [attention_scores] scores = MatMul(queries, keys)
  logits = Div(scores, root_of_head_size)
  probabilities = Softmax<axis = -1>(logits)
  [attention_context] context_heads = MatMul(probabilities, values)
  context_split = Transpose<perm = [0, 2, 1, 3]>(context_heads)
  context = Reshape(context_split, tokens_shape)
  [attention_output] merge_sum = MatMul(context, merge_w)
  merged = Add(merge_sum, merge_bias)
  attended = Add(merged, tokens)
  normed = LayerNormalization(attended, norm1_gain, norm1_bias)

  [feed_forward_in] expand_sum = MatMul(normed, expand_w)
  expanded = Add(expand_sum, expand_bias)
  hidden = Relu(expanded)
  [feed_forward_out] reduce_sum = MatMul(hidden, reduce_w)
  reduced = Add(reduce_sum, reduce_bias)
  summed = Add(reduced, normed)
  encoded = LayerNormalization(summed, norm2_gain, norm2_bias)
}
)";

/// BERT's inputs and vocabulary, with one narrow layer and two classes.
constexpr const char* kClassifier = R"(
<ir_version: 8, opset_import: ["" : 17], producer_name: "qtune">
classifier (int64[batch, sequence] input_ids, int64[batch, sequence] attention_mask) => (float[batch, 2] logits)
<
  float[30522, 64] words, float[512, 64] positions,
  float[64, 64] query_w, float[64, 64] key_w, float[64, 64] value_w, float[64, 64] merge_w,
  float[64, 128] expand_w, float[128] expand_bias, float[128, 64] reduce_w, float[64, 2] head_w,
  float[64] norm1_gain, float[64] norm2_gain,
  float root_of_head_size = {5.656854}, float one = {1}, float masked = {-10000},
  int64 first = {0}, int64[1] start = {0}, int64[2] mask_axes = {1, 2},
  int64[4] heads_shape = {0, 0, 2, 32}, int64[3] tokens_shape = {0, 0, 64}
>
{
  [embedding] word_vectors = Gather(words, input_ids)
  length = Shape<start = 1>(input_ids)
  position_vectors = Slice(positions, start, length)
  tokens = Add(word_vectors, position_vectors)

  is_word = Cast<to = 1>(attention_mask)
  is_padding = Sub(one, is_word)
  penalty = Mul(is_padding, masked)
  mask = Unsqueeze(penalty, mask_axes)

  [query] query_all = MatMul(tokens, query_w)
  query_split = Reshape(query_all, heads_shape)
  queries = Transpose<perm = [0, 2, 1, 3]>(query_split)
  [key] key_all = MatMul(tokens, key_w)
  key_split = Reshape(key_all, heads_shape)
  keys = Transpose<perm = [0, 2, 3, 1]>(key_split)
  [value] value_all = MatMul(tokens, value_w)
  value_split = Reshape(value_all, heads_shape)
  values = Transpose<perm = [0, 2, 1, 3]>(value_split)

  [attention_scores] scores = MatMul(queries, keys)
  scaled = Div(scores, root_of_head_size)
  unpadded = Add(scaled, mask)
  probabilities = Softmax<axis = -1>(unpadded)
  [attention_context] context_heads = MatMul(probabilities, values)
  context_split = Transpose<perm = [0, 2, 1, 3]>(context_heads)
  context = Reshape(context_split, tokens_shape)
  [attention_output] merged = MatMul(context, merge_w)
  attended = Add(merged, tokens)
  [norm1] normed = LayerNormalization(attended, norm1_gain)

  [feed_forward_in] expand_sum = MatMul(normed, expand_w)
  expanded = Add(expand_sum, expand_bias)
  hidden = Relu(expanded)
  [feed_forward_out] reduced = MatMul(hidden, reduce_w)
  summed = Add(reduced, normed)
  [norm2] encoded = LayerNormalization(summed, norm2_gain)

  pooled = Gather<axis = 1>(encoded, first)
  [head] logits = MatMul(pooled, head_w)
}
)";

/// `type` and `shape` are as NumPy writes them, such as "<f4" and "(1, 128)".
template <class Value>
void write_npy(const fs::path& path, const std::string& type, const std::string& shape,
               const std::vector<Value>& values) {
  constexpr char kHeaderBytes = 118;  // so that the values begin at byte 128
  std::string header = "{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + "}";
  header.resize(kHeaderBytes - 1, ' ');
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  file << "\x93NUMPY\x01" << '\0' << kHeaderBytes << '\0' << header << '\n';
  file.write(reinterpret_cast<const char*>(values.data()), static_cast<std::streamsize>(values.size() * sizeof(Value)));
  if (!file.flush()) throw std::runtime_error("cannot write '" + path.string() + "'; check that the disk has room");
}

/// 128 tokens, whose values lie within 0.3 of zero. That gives the float layer's queries and keys a variance near 1, as
/// in a trained model.
void write_tokens(const fs::path& path, std::size_t width, int seed) {
  std::mt19937 generator(seed);
  std::vector<float> values(128 * width);
  for (float& value : values) value = 0.6F * (static_cast<float>(generator() >> 8) * 0x1p-24F - 0.5F);
  write_npy(path, "<f4", "(1, 128, " + std::to_string(width) + ")", values);
}

/// Four tokens, padded to 16.
void write_sentence(const fs::path& folder) {
  std::vector<std::int64_t> ids{101, 2307, 3185, 102};
  std::vector<std::int64_t> mask(ids.size(), 1);
  ids.resize(16);
  mask.resize(16);
  write_npy(folder / "input_ids.npy", "<i8", "(1, 16)", ids);
  write_npy(folder / "attention_mask.npy", "<i8", "(1, 16)", mask);
}

constexpr const char* kUsage = R"(usage: make_example_model OUT.onnx [SAMPLE_FOLDER]
       make_example_model --float OUT.onnx SAMPLES_FOLDER
       make_example_model --classifier OUT.onnx SAMPLE_FOLDER
)";

}  // namespace

int main(int argc, char** argv) {
  constexpr int kFloatSamples = 32;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  try {
    if ((arguments.size() == 1 || arguments.size() == 2) && !arguments[0].starts_with('-')) {
      qtune::write_text_model(kInt8Layer, arguments[0]);
      if (arguments.size() == 2) write_tokens(fs::path(arguments[1]) / "tokens.npy", 768, 0);
    } else if (arguments.size() == 3 && arguments[0] == "--float") {
      qtune::write_text_model(kFloatLayer, arguments[1]);
      for (int sample = 0; sample < kFloatSamples; ++sample) {
        write_tokens(fs::path(arguments[2]) / (std::to_string(sample) + ".npy"), 384, sample);
      }
    } else if (arguments.size() == 3 && arguments[0] == "--classifier") {
      qtune::write_text_model(kClassifier, arguments[1]);
      write_sentence(arguments[2]);
    } else {
      std::cerr << kUsage;
      return 2;
    }
  } catch (const std::exception& error) {
    std::cerr << "make_example_model: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
