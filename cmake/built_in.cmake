# The library built_in: the pages' files, the alert rules and the commit. See src/base/built_in.h.
set(chart_js_version 3.9.1)
set(GPUWITNESS_CHART_JS /usr/share/javascript/chart.js/chart.min.js CACHE FILEPATH "chart.min.js of Chart.js")
if(EXISTS ${GPUWITNESS_CHART_JS})
  file(READ ${GPUWITNESS_CHART_JS} banner LIMIT 100)
endif()
if(NOT banner MATCHES "Chart.js v${chart_js_version}[^0-9]")
  message(FATAL_ERROR "${GPUWITNESS_CHART_JS} is not Chart.js ${chart_js_version}. Install Debian's libjs-chart.js, or "
    "take dist/chart.min.js from 'npm pack chart.js@${chart_js_version}' and name it with -DGPUWITNESS_CHART_JS.")
endif()

# embed(FUNCTION FILE...) writes FUNCTION.cc, whose function gives the text of each file by its name.
function(embed function)
  foreach(file ${ARGN})
    cmake_path(GET file FILENAME name)
    string(MAKE_C_IDENTIFIER "${function}_${name}" symbol)
    string(APPEND included "asm(R\"(.pushsection .rodata\n${symbol}: .incbin \"${file}\"\n.byte 0\n.popsection)\");\n"
      "extern \"C\" __attribute__((visibility(\"hidden\"))) const char ${symbol}[];\n")
    string(APPEND choices "  if (name == \"${name}\") return ${symbol};\n")
  endforeach()
  file(CONFIGURE OUTPUT ${generated}/${function}.cc @ONLY CONTENT [[
#include "base/built_in.h"
@included@
std::string_view gpuwitness::@function@(std::string_view name) {
@choices@  return {};
}
]])
  set_source_files_properties(${generated}/${function}.cc PROPERTIES OBJECT_DEPENDS "${ARGN}")
endfunction()

file(GLOB page_files CONFIGURE_DEPENDS src/outputs/http/page/*)
embed(page_file ${page_files} ${GPUWITNESS_CHART_JS})
file(GLOB rule_files CONFIGURE_DEPENDS deploy/helm/files/*.yml)
embed(rule_file ${rule_files})

add_custom_target(commit BYPRODUCTS ${generated}/commit.cc WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${generated}/commit.cc -P cmake/commit.cmake)
add_library(built_in STATIC ${generated}/page_file.cc ${generated}/rule_file.cc ${generated}/commit.cc)
target_include_directories(built_in PRIVATE src)
# ccache does not see the files that the assembler reads, and would go on giving their old text.
set_target_properties(built_in PROPERTIES CXX_COMPILER_LAUNCHER "")
