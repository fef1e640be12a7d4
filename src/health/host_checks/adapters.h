// What is wrong with a network adapter although its port is up. It is a part of the check of ports.
#pragma once

#include "health/host_checks/host_view.h"

namespace gpuwitness::health {

// Whether something that the check has stored is this file's, and so no port.
bool is_adapter_subject(std::string_view subject);

// `port` is up, and `subject` and `label` are its own.
void judge_adapter(HostView& view, const Port& port, const std::string& subject, const std::string& label,
                   std::vector<Ruling>& rulings);

}  // namespace gpuwitness::health
