# Run at every build, in the source folder. It rewrites OUTPUT only when the commit has changed.
set(commit "$Format:%h$") # filled in by git archive
if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/../.git)
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=*
    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT commit MATCHES "^[0-9a-f]+(-dirty)?$")
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#include "base/built_in.h"
std::string_view gpuwitness::built_from_commit() { return "@commit@"; }
]])
