// The operators into which ONNX and ONNX Runtime fuse parts of a transformer. They are spelled out, and fused again as
// any other graph is.
#include <cmath>
#include <limits>

#include "base/format.h"
#include "graph/whole/nodes/site.h"

namespace qtune::whole {
namespace {

const Extents kHeadsInterleaved{0, 2, 1, 3};

Extents last_axis(Ref tensor) { return {std::ssize(tensor->shape) - 1}; }

/// Its fourth output is the sum before the normalization.
Lowering skip_norm(bool is_simplified) {
  return [is_simplified](const NodeSite& site) -> Results {
    Ref sum = add(site.input(0), site.input(1));
    if (const Ref bias = site.optional(is_simplified ? 3 : 4)) sum = add(sum, bias);
    const Ref epsilon = site.real_attribute("epsilon", 1e-12);
    const Ref normal = is_simplified ? rms_norm(sum, last_axis(sum), epsilon, site.input(2))
                                     : layer_norm(sum, last_axis(sum), epsilon, site.input(2), site.optional(3));
    return {normal, nullptr, nullptr, sum};
  };
}

/// The quantized form has the scales of its five tables from input 8 on, and their zero points from 13 on.
Lowering embedding_norm(bool is_quantized) {
  return [is_quantized](const NodeSite& site) -> Results {
    const auto table = [&](std::size_t position) {
      const Ref given = site.input(position);
      return is_quantized ? dequantize(given, site.input(position + 6), site.input(position + 11)) : given;
    };
    const auto rows_of = [&](std::size_t position, Ref index) {
      return gather(table(position), checked_index(index, table(position)->shape.at(0), site), 0);
    };
    const Ref ids = site.input(0);
    const bool has_positions = !is_quantized && site.has(8);
    Ref sum = add(rows_of(2, ids), has_positions ? rows_of(3, site.input(8)) : slice(table(3), 0, 0, ids->shape.at(1)));
    if (site.has(1) && site.has(4)) sum = add(sum, rows_of(4, site.input(1)));
    const Ref lengths = site.has(7) ? reduce(Op::sum, equal(site.input(7), site.flow.integer(1)), {1})
                                    : broadcast(site.flow.integer(0), {ids->shape[0]});
    return {layer_norm(sum, last_axis(sum), site.real_attribute("epsilon", 1e-12), table(5), table(6)), lengths, sum};
  };
}

/// Whether each key counts, as [batch][1][1 or queries][keys]. A mask of one axis has each sequence's end, and may go
/// on with each one's start.
Ref visible_keys(Ref mask, std::int64_t batch, std::int64_t keys) {
  if (mask->rank() == 2 || mask->rank() == 3) {
    return less(like(mask, 0),
                reshape(mask, {mask->shape[0], 1, mask->rank() == 3 ? mask->shape[1] : 1, mask->shape.back()}));
  }
  if (mask->rank() != 1 || mask->elements() > 2 * batch) throw NotCovered("its mask has a form that is not covered");
  const Ref key = mask->flow->iota(4, 3, keys);
  const auto bound = [&](std::int64_t which) {
    return reshape(slice(mask, 0, which * batch, batch), {batch, 1, 1, 1});
  };
  const Ref before_end = less(key, bound(0));
  return mask->elements() == batch ? before_end : apply(Op::min, {before_end, apply(Op::less_equal, {bound(1), key})});
}

Ref apart_by_heads(Ref tensor, const NodeSite& site, const char* attribute = "num_heads") {
  const auto heads = static_cast<std::int64_t>(site.node.attribute(attribute, 0));
  if (tensor->rank() != 3 || heads < 1) throw NotCovered("its heads do not fit its input");
  const Extents& shape = tensor->shape;
  return transpose(reshape(tensor, {shape[0], shape[1], heads, shape[2] / heads}), kHeadsInterleaved);
}

/// The operands are [batch][heads][tokens][depth]. The mask and the bias may be null.
Ref attend(Ref q, Ref k, Ref v, Ref mask, Ref bias, const NodeSite& site) {
  for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
    if (site.flag(name)) throw NotCovered(text::format("it has {}", name));
  }
  Flow& flow = site.flow;
  const std::int64_t queries = q->shape[2];
  const std::int64_t keys = k->shape[2];
  const double scale = site.flag("scale") ? site.node.attribute("scale", 0) : 1 / std::sqrt(q->shape[3]);
  Ref scores = mul(matmul(q, transpose(k, {0, 1, 3, 2})), flow.scalar(scale));
  if (bias != nullptr) scores = add(scores, bias);
  if (mask != nullptr) {
    const Ref filter = site.real_attribute("mask_filter_value", -10000);
    scores = add(scores, select(visible_keys(mask, q->shape[0], keys), flow.literal(0), filter));
  }
  if (site.flag("unidirectional") && queries > 1) {
    const Ref is_later = less(add(flow.iota(4, 2, queries), flow.integer(keys - queries)), flow.iota(4, 3, keys));
    scores = select(is_later, flow.literal(std::numeric_limits<float>::lowest()), scores);
  }
  return transpose(matmul(softmax(scores, {3}), v, /*interleaves_heads=*/true), kHeadsInterleaved);
}

/// Each head of the keys or the values serves a group of the queries' heads.
Ref repeated_for(Ref q, Ref tensor) {
  const Extents& shape = tensor->shape;
  const Ref groups = reshape(tensor, {shape[0], shape[1], 1, shape[2], shape[3]});
  return reshape(broadcast(groups, {shape[0], shape[1], q->shape[1] / shape[1], shape[2], shape[3]}),
                 {shape[0], q->shape[1], shape[2], shape[3]});
}

/// ONNX's own Attention, from opset 23 on. A row that is masked throughout gives zeros.
Results standard_attention(const NodeSite& site) {
  if (site.has(6) || site.node.attribute("left_window_size", -1) >= 0 ||
      site.node.attribute("right_window_size", -1) >= 0) {
    throw NotCovered("it has nonpad_kv_seqlen or a window");
  }
  Flow& flow = site.flow;
  const auto operand = [&](std::size_t position, const char* heads) {
    const Ref given = site.input(position);
    const Ref apart = given->rank() == 4 ? given : apart_by_heads(given, site, heads);
    return position > 0 && site.has(position + 3) ? concat({site.input(position + 3), apart}, 2) : apart;
  };
  const Ref q = operand(0, "q_num_heads");
  const Ref k = operand(1, "kv_num_heads");
  const Ref v = operand(2, "kv_num_heads");
  const Ref scale = site.real_attribute("scale", 1 / std::sqrt(q->shape[3]));
  Ref scores = mul(matmul(q, transpose(repeated_for(q, k), {0, 1, 3, 2})), scale);
  if (site.node.attribute("softcap", 0) > 0) {
    const Ref cap = site.real_attribute("softcap", 0);
    scores = mul(apply(Op::tanh, {div(scores, cap)}), cap);
  }
  const Ref hidden = flow.literal(-HUGE_VAL);
  if (const Ref mask = site.optional(3)) {
    if (mask->rank() == 0 || mask->shape.back() != k->shape[2]) throw NotCovered("its mask is shorter than its keys");
    scores = mask->is_real() ? add(scores, mask) : select(mask, scores, hidden);
  }
  if (site.flag("is_causal")) {
    const Ref last_key = add(flow.iota(4, 2, q->shape[2]), flow.integer(site.has(4) ? site.input(4)->shape.at(2) : 0));
    scores = select(less(last_key, flow.iota(4, 3, k->shape[2])), hidden, scores);
  }
  const Ref weights = softmax(scores, {3});
  const Ref is_nan = equal(equal(weights, weights), flow.integer(0));
  const bool joins_heads = site.input(0)->rank() == 3;
  const Ref result = matmul(select(is_nan, flow.literal(0), weights), repeated_for(q, v), joins_heads);
  return {joins_heads ? transpose(result, kHeadsInterleaved) : result, k, v};
}

Results attention_node(const NodeSite& site) {
  if (site.node.domain.empty()) return standard_attention(site);
  if (!site.node.list("qkv_hidden_sizes").empty() &&
      site.node.list("qkv_hidden_sizes")[0] != site.node.list("qkv_hidden_sizes").back()) {
    throw NotCovered("its values have another size than its queries");
  }
  const Ref product = matmul(site.input(0), site.input(1));
  return attend_to_projection(site.has(2) ? add(product, site.input(2)) : product, site, 3, 4);
}

Results multi_head_attention(const NodeSite& site) {
  if (site.has(6)) throw NotCovered("it has a past");
  std::vector<Ref> operands;
  std::int64_t start = 0;
  for (std::size_t position = 0; position < 3; ++position) {
    Ref operand = site.input(position);
    if (site.has(3)) operand = add(operand, slice(site.input(3), 0, start, operand->shape.back()));
    start += operand->shape.back();
    operands.push_back(apart_by_heads(operand, site));
  }
  return {attend(operands[0], operands[1], operands[2], site.optional(4), site.optional(5), site), operands[1],
          operands[2]};
}

}  // namespace

Results attend_to_projection(Ref projection, const NodeSite& site, std::size_t mask_input, std::size_t past_input) {
  if (projection->rank() != 3) throw NotCovered("its input is no batch of sequences");
  const std::int64_t width = projection->shape[2] / 3;
  const auto part = [&](std::int64_t which) {
    return apart_by_heads(slice(projection, 2, which * width, width), site);
  };
  const auto with_past = [&](std::int64_t which) {
    if (!site.has(past_input)) return part(which + 1);
    const Ref past = site.input(past_input);
    return concat({reshape(slice(past, 0, which, 1), {past->shape.begin() + 1, past->shape.end()}), part(which + 1)},
                  2);
  };
  const Ref k = with_past(0);
  const Ref v = with_past(1);
  const Ref bias = site.node.op == "Attention" ? site.optional(5) : nullptr;
  return {attend(part(0), k, v, site.optional(mask_input), bias, site), concat({k, v}, 0)};
}

Lowerings transformer_lowerings() {
  return {
      {"SkipLayerNormalization", skip_norm(/*is_simplified=*/false)},
      {"SkipSimplifiedLayerNormalization", skip_norm(/*is_simplified=*/true)},
      {"EmbedLayerNormalization", embedding_norm(/*is_quantized=*/false)},
      {"QEmbedLayerNormalization", embedding_norm(/*is_quantized=*/true)},
      {"Attention", attention_node},
      {"MultiHeadAttention", multi_head_attention},
  };
}

}  // namespace qtune::whole
