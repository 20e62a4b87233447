#include "templates/pool.h"

namespace qtune {

Constants pool_constants(const Pooling& pool, const Config& config) {
  Constants constants(workload_of(pool), config);
  constants.add_type("AType", pool.a);
  constants.add_type("OutType", pool.out);
  constants.add("kIsMax", pool.kind == PoolKind::max);
  constants.add("kCountsPadding", pool.kind == PoolKind::average_of_padding);
  constants.add("kChannels", pool.channels);
  for (const auto& [name, axis] : {std::pair{"Y", pool.y}, {"X", pool.x}}) {
    const std::int64_t last_input = (Pooling::outputs(axis) - 1) * axis.stride + (axis.taps - 1) * axis.dilation;
    constants.add_struct(name, {{"kSize", axis.size},
                                {"kOutputs", Pooling::outputs(axis)},
                                {"kTaps", axis.taps},
                                {"kStride", axis.stride},
                                {"kDilation", axis.dilation},
                                {"kPad", axis.pad_before},
                                {"kPadAfter", axis.pad_after},
                                {"kMeetsPadding", axis.pad_before > 0 || last_input >= axis.size ? 1 : 0}});
  }
  return constants;
}

Program pool_program(const Constants& constants, std::string_view kernel) {
  return make_program(constants, "templates/pool.inc", "", kernel);
}

}  // namespace qtune
