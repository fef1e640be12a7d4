// The series about incidents. The gateway and the fleet's view learn all that they know about a fault from these.
#pragma once

#include "outputs/common/view.h"
#include "platform/net/exposition.h"

namespace gpuwitness::http {

// Each argument of an incident's reason is a label: this, and the argument's name.
constexpr std::string_view kArgumentLabelPrefix = "arg_";

void write_incidents(net::Exposition& out, const outputs::View& view);

}  // namespace gpuwitness::http
