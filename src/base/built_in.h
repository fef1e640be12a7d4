// What the build puts into the program. cmake/built_in.cmake writes the definitions.
#pragma once

#include <string_view>

namespace gpuwitness {

// A file of src/outputs/http/page by its name, or the plotting library; empty if there is none.
std::string_view page_file(std::string_view name);
// A template of alert rules, from deploy/helm/files.
std::string_view rule_file(std::string_view name);
std::string_view built_from_commit();

}  // namespace gpuwitness
