#include "graph/whole/fusion/fusion.h"
#include "tasks/operators/weight_pairs.h"

namespace qtune::whole {

void promise_narrow_pairs(Agenda& agenda) {
  for (Job& job : agenda.jobs) {
    if (job.is_map() || !is_product(job.call.workload)) continue;
    Product product = product_of(job.call.workload);
    if (!has_weight_pairs(product)) continue;
    const std::size_t count = dimensions_of(product).w.elements();
    const std::string_view weights = agenda.contents(job.call.tensors.at("w")).substr(0, count);
    product.narrow_pairs = weights.size() == count &&
                           are_pairs_narrow(product, {reinterpret_cast<const std::int8_t*>(weights.data()), count});
    job.call.workload = workload_of(product);
  }
}

}  // namespace qtune::whole
