# languages.h, which lists the files of src/catalog/messages. So a new language needs no row anywhere.
file(GLOB language_files CONFIGURE_DEPENDS src/catalog/messages/*.h)
foreach(file ${language_files})
  cmake_path(GET file STEM language)
  string(APPEND language_includes "#include \"catalog/messages/${language}.h\"\n")
  string(APPEND language_rows "&${language}::kMessages, ")
endforeach()
file(CONFIGURE OUTPUT ${generated}/languages.h @ONLY CONTENT [[
#pragma once
@language_includes@
namespace gpuwitness::catalog {
inline constexpr const Messages* kLanguages[] = {@language_rows@};
}
]])
