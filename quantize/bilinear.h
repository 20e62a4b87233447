// One matmul or convolution in floats, without its bias. As it is linear in each operand, what an operand's error does
// to the result is the product of that error alone.
#pragma once

#include "formats/onnx/session.h"
#include "graph/graph.h"
#include "quantize/floats.h"

namespace qtune::quantize {

class Bilinear {
 public:
  /// `op` is MatMul, Gemm, Conv or ConvTranspose, and takes the attributes that it knows from `node`.
  Bilinear(const std::string& op, const Node& node);

  /// The result's sum of squares.
  double energy_of(const Array& a, const Array& w) const { return energy((*this)(a, w)); }

  Array operator()(const Array& a, const Array& w) const {
    return std::move(session_.run(std::vector{&a, &w}).front());
  }

 private:
  Session session_;
};

}  // namespace qtune::quantize
