// Products become calls: those on integers as graph/passes/ has matched them, and those on floats here.
#include <algorithm>

#include "graph/matmul.h"
#include "graph/passes/geometry.h"
#include "graph/whole/nodes/site.h"

namespace qtune::whole {
namespace {

const Extents kHeadsInterleaved{0, 2, 1, 3};

Extents extents_of(const Runs& runs) { return {runs.batch, runs.heads, runs.rows, runs.length}; }

Ref to_channels_last(Ref tensor, const Image& image) {
  const std::int64_t images = tensor->elements() / image.elements();
  return transpose(reshape(tensor, {images, image.channels, image.height, image.width}), {0, 2, 3, 1});
}

/// Gathers a product's operands, each in the graph's order of elements, and adds its call.
class ProductCall {
 public:
  ProductCall(Flow& flow, Product own) : product(std::move(own)), flow_(flow) {}

  /// A null tensor is left out.
  void give(const std::string& operand, Ref tensor) {
    if (tensor != nullptr) tensors_[operand] = tensor;
  }

  Ref finish(const Extents& shape, bool interleaves_heads) {
    const bool is_channels_first = product.layout == Layout::nchw;
    if (is_channels_first) {
      product.layout = Layout::nhwc;
      tensors_["a"] = to_channels_last(tensors_["a"], input_image(product));
      if (tensors_.contains("residual"))
        tensors_["residual"] = to_channels_last(tensors_["residual"], output_image(product));
    }
    tensors_.try_emplace("a_scale", flow_.scalar(1));
    tensors_.try_emplace("w_scale", flow_.scalar(1));
    scalars.set_scalar("w_scale_per_channel", tensors_["w_scale"]->elements() == 1 ? 0 : 1);

    Primitive call{.form = Form::call, .type = product.out, .workload = workload_of(product), .scalars = scalars};
    validate(call.workload);
    for (const Operand& operand : operands_of(call.workload)) {
      const Extents runs = extents_of(runs_at(operand.shape, sizes_of(call.workload)));
      if (operand.role == Role::output) call.shape = runs;
      if (operand.role == Role::output || operand.role == Role::scalar) continue;
      call.operands.emplace_back(operand.name);
      const Ref tensor = cast(tensors_.at(call.operands.back()), operand.type);
      call.inputs.push_back(reshape(tensor, tensor->elements() == 1 ? Extents(4, 1) : runs));
    }
    if (interleaves_heads && product.is<BatchMatmul>()) call.order = kHeadsInterleaved;
    const Ref result = flow_.add(std::move(call));
    if (!is_channels_first) return reshape(result, shape);
    const Image image = output_image(product);
    return reshape(transpose(reshape(result, {shape[0], image.height, image.width, image.channels}), {0, 3, 1, 2}),
                   shape);
  }

  Product product;
  Operands scalars;

 private:
  Flow& flow_;
  std::map<std::string, Ref> tensors_;
};

/// Whether the tensor goes on to have its heads joined, as attention's result does.
bool will_join_heads(const Graph& graph, std::string name) {
  for (int step = 0; step < kLongestTrace; ++step) {
    const auto id = graph.sole_consumer(name);
    if (!id) break;
    const Node& node = graph.nodes[*id];
    if (node.op == "Transpose") return node.list("perm") == kHeadsInterleaved;
    if (node.op != "QuantizeLinear" && node.op != "DequantizeLinear") break;
    name = node.output();
  }
  return false;
}

/// Whether the matrices lie column by column.
bool lies_transposed(Ref matrices) {
  const Extents strides = strides_in(matrices->shape, matrices->order);
  return matrices->shape.end()[-2] > 1 && matrices->shape.back() > 1 && strides.end()[-2] < strides.back();
}

Ref transposed(Ref matrices) {
  Extents permutation = plain_order(matrices->rank());
  std::swap(permutation.end()[-2], permutation.back());
  return transpose(matrices, permutation);
}

Product float_product(const ProductShape& shape) {
  Product product = usual_product(shape);
  product.a = product.w = product.out = Type::f32;
  return product;
}

Results matmul_node(const NodeSite& site) {
  return {matmul(site.input(0), site.input(1), will_join_heads(site.graph, site.node.output()))};
}

Ref scaled(Ref tensor, const NodeSite& site, const char* attribute) {
  return site.node.attribute(attribute, 1) == 1 ? tensor : mul(tensor, site.real_attribute(attribute, 1));
}

Results gemm(const NodeSite& site) {
  if (site.flag("transBatchA") || site.flag("transBatchB")) throw NotCovered("it transposes a batch axis");
  const auto operand = [&](std::size_t position, const char* flag) {
    const Ref tensor = site.input(position);
    return site.flag(flag) && tensor->rank() > 1 ? transposed(tensor) : tensor;
  };
  const Ref product = scaled(matmul(operand(0, "transA"), operand(1, "transB")), site, "alpha");
  return {site.has(2) ? add(product, scaled(site.input(2), site, "beta")) : product};
}

Results convolution(const NodeSite& site) {
  const Ref image = site.input(0);
  const Ref weights = site.input(1);
  if (!image->is_real()) throw NotCovered("it convolves wide integers");
  const auto shaped = convolution_geometry(site.graph, *read_product(site.graph, &site.node - site.graph.nodes.data()));
  if (const auto* const obstacle = std::get_if<Obstacle>(&shaped)) throw NotCovered(obstacle->reason);
  const auto& geometry = std::get<ProductGeometry>(shaped);
  ProductCall call(site.flow, float_product(geometry.workload.shape));
  call.product.layout = geometry.workload.layout;
  call.product.constant_weights = weights->is_constant;
  if (site.has(2)) call.product.epilogue.add(steps::kBiasF32);
  call.give("a", image);
  call.give("w", weights);
  call.give("bias_f32", site.optional(2));
  return {call.finish(geometry.output.shape, /*interleaves_heads=*/false)};
}

/// A scale or a zero point that a kernel takes by value. None if it is known only at run time.
std::optional<double> fixed_number(const NodeSite& site, const std::string& name, double usual) {
  return name.empty() ? usual : number_of(site.tensor(name));
}

Ref viewed(const NodeSite& site, const std::string& name, const Walk& walk) {
  std::int64_t elements = 1;
  for (const Loop& loop : walk) elements *= loop.extent;
  return view(site.tensor(name), walk, {elements});
}

void give_residual(ProductCall& call, const Match& match, const NodeSite& site) {
  const auto scale = fixed_number(site, match.residual_scale, 1);
  const auto zero = fixed_number(site, match.residual_zero, 0);
  const bool is_fixed = scale && zero;
  if (!is_fixed) {
    std::vector<const Step*>& steps = call.product.epilogue.steps;
    std::ranges::replace(steps, &steps::residual_step(*steps::residual_of(call.product.epilogue)),
                         &steps::kResidualF32);
  }
  call.give("residual",
            is_fixed ? viewed(site, match.residual.tensor, match.residual.walk) : site.tensor(match.residual.read));
  call.scalars.set_scalar("residual_scale", static_cast<float>(is_fixed ? *scale : 1));
  call.scalars.set_scalar("residual_zero", static_cast<std::int32_t>(is_fixed ? *zero : 0));
}

}  // namespace

Ref matmul(Ref first, Ref second, bool interleaves_heads) {
  if (!first->is_real() || !second->is_real()) throw NotCovered("it multiplies wide integers");
  const auto axes = multiply(axes_of(first->shape), axes_of(second->shape));
  if (!axes) throw NotCovered("its operands do not multiply");
  const std::int64_t m = axes->a.rows.extent;
  const std::int64_t n = axes->w.columns.extent;
  const std::int64_t k = axes->w.rows.extent;
  Extents batch = qtune::extents_of(axes->a.batch);
  const auto matrices = [&](Ref tensor, std::int64_t rows, std::int64_t columns) {
    Extents own(tensor->shape.begin(), tensor->shape.end() - std::min<std::ptrdiff_t>(2, std::ssize(tensor->shape)));
    Extents all = batch;
    own.insert(own.end(), {rows, columns});
    all.insert(all.end(), {rows, columns});
    return broadcast(reshape(tensor, own), all);
  };

  const bool is_dense = second->is_constant && axes->w.is_single();
  const std::int64_t heads = batch.empty() ? 1 : batch.back();
  ProductCall call(*first->flow, is_dense ? float_product(Dense{first->elements() / k, n, k})
                                          : float_product(BatchMatmul{elements_of(batch) / heads, heads, m, n, k}));
  Ref w = is_dense ? reshape(second, {k, n}) : matrices(second, k, n);
  if (lies_transposed(w)) {
    call.product.w_layout = WeightLayout::nk;
    w = transposed(w);
  }
  call.give("a", is_dense ? first : matrices(first, m, k));
  call.give("w", w);
  return call.finish(axes->output, interleaves_heads);
}

Ref lower_match(const Match& match, const NodeSite& site) {
  ProductCall call(site.flow, match.workload);
  const Results a = match.quantizes_a ? quantize_dynamically(site.tensor(match.a.tensor))
                                      : Results{viewed(site, match.a.tensor, match.a.walk), site.named(match.a_scale),
                                                site.named(match.a_zero)};
  call.give("a", a[0]);
  call.give("a_scale", a[1]);
  call.give("a_zero", a[2]);
  Ref w = viewed(site, match.w.tensor, match.w.walk);
  if (call.product.is<BatchMatmul>()) {
    // The match knows the graph's order of elements. A tensor that is quantized after a Transpose lies in another.
    w = reshape(w, extents_of(dimensions_of(call.product).w));
    if (lies_transposed(w)) {
      w = transposed(w);
      call.product.w_layout = call.product.w_layout == WeightLayout::kn ? WeightLayout::nk : WeightLayout::kn;
    }
  }
  call.give("w", w);
  for (const auto& [operand, name] : {std::pair("w_scale", match.w_scale), {"w_zero", match.w_zero}}) {
    if (name.empty()) continue;
    const Ref given = site.tensor(name);
    call.give(operand, given->elements() == 1 ? given : viewed(site, name, match.w_channels));
  }
  call.give("bias_i32", site.named(match.bias_i32));
  call.give("bias_f32", site.named(match.bias_f32));
  if (!match.residual.tensor.empty()) give_residual(call, match, site);

  const auto out_scale = fixed_number(site, match.out_scale, 1);
  const auto out_zero = fixed_number(site, match.out_zero, 0);
  const bool quantizes_apart = !out_scale || !out_zero || *out_scale == 0;
  if (quantizes_apart) call.product.out = Type::f32;
  const auto scale = static_cast<float>(out_scale.value_or(1));
  const auto zero = static_cast<std::int32_t>(out_zero.value_or(0));
  call.scalars.set_scalar("out_scale", scale);
  call.scalars.set_scalar("out_zero", zero);
  call.scalars.set_scalar("lo", bound_in_units(match.lo, call.product.out, scale, zero));
  call.scalars.set_scalar("hi", bound_in_units(match.hi, call.product.out, scale, zero));
  const Ref result = call.finish(match.output_shape, will_join_heads(site.graph, match.output));
  if (!quantizes_apart) return result;
  return quantize(result, site.tensor(match.out_scale), site.named(match.out_zero), match.workload.out);
}

Lowerings product_lowerings() {
  return {{"MatMul", matmul_node},
          {"Gemm", gemm},
          {"FusedMatMul", gemm},
          {"Conv", convolution},
          {"ConvTranspose", convolution}};
}

}  // namespace qtune::whole
