#include "tasks/operators/attention.h"
#include "tasks/operators/map.h"
#include "tasks/operators/pool.h"
#include "tasks/operators/product.h"

namespace qtune {

const Operators& built_in_operators() {
  static const Operators kAll{
      &dense_operator(),     &batch_matmul_operator(), &conv2d_operator(), &conv2d_transpose_operator(),
      &attention_operator(), &map_operator(),          &pool_operator()};
  return kAll;
}

}  // namespace qtune
