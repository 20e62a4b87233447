#pragma once

#include <string_view>
#include <vector>

#include "templates/template.h"

namespace qtune {

const std::vector<Template>& all_templates();

/// Null if this build has none of that name.
const Template* find_template(std::string_view name);

/// Those that compete for a workload on a device, the likeliest winner first. Throws std::invalid_argument if there
/// is none.
std::vector<const Template*> templates_for(const Workload& workload, const Device& device,
                                           const std::vector<Template>& among = all_templates());

/// What runs when nothing has been tuned: the first template's default.
Schedule default_schedule(const Workload& workload, const Device& device);

/// Takes any schedule at all, such as one that was read from a history.
Rejection why_invalid(const Workload& workload, const Device& device, const Schedule& schedule);

/// What a schedule that was tuned on one device becomes on another. Takes any schedule at all.
Schedule for_other_device(Schedule schedule);

/// The only way to a kernel, so that what is tuned is what runs. Throws std::invalid_argument for an invalid schedule.
Plan make_plan(const Workload& workload, const Device& device, const Schedule& schedule);

}  // namespace qtune
