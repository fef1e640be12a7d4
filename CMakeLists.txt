cmake_minimum_required(VERSION 3.25)
project(gpuwitness VERSION 0.1.0 LANGUAGES CXX)

option(GPUWITNESS_STATIC "Link one self-contained executable" OFF)
option(GPUWITNESS_TESTS "Offer the targets judge_tests, unit_tests, simulation, stub_nvml and fuzzer" OFF)
set(GPUWITNESS_SANITIZE "" CACHE STRING "The value of -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-Os -DNDEBUG -D_FORTIFY_SOURCE=2")

add_compile_options(-ffunction-sections -fdata-sections -fstack-protector-strong
  -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> # wrong about std::optional
  $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>) # takes each file of a unity build for a header
if(GPUWITNESS_SANITIZE)
  add_compile_options(-fsanitize=${GPUWITNESS_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${GPUWITNESS_SANITIZE})
endif()
if(GPUWITNESS_STATIC)
  add_link_options(-static-pie -s -Wl,--gc-sections -Wl,-z,relro,-z,now)
  # Plain relocations are a megabyte that stays resident. An older C library cannot apply packed ones.
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles("#include <features.h>
    int main() { static_assert(__GLIBC_PREREQ(2, 36)); }" GPUWITNESS_LIBC_UNPACKS_RELOCATIONS)
  if(GPUWITNESS_LIBC_UNPACKS_RELOCATIONS)
    add_link_options(-Wl,-z,pack-relative-relocs)
  endif()
  add_library(fmt STATIC cmake/fmt_impl.cc)
  target_compile_options(fmt PRIVATE -O2)
endif()
find_package(Threads REQUIRED)

# Most of the code waits for something. Optimized for size, it compiles in half the time and keeps less memory resident.
# These modules handle each kernel line, reading or scrape, and are optimized for speed.
set(speed_modules base gpu http kernel_log)
set(for_speed $<$<CONFIG:Release>:-O2>)

# Nearly every file parses these, so they are compiled once for each kind of optimization.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
foreach(headers common_headers speed_headers)
  add_library(${headers} OBJECT ${CMAKE_BINARY_DIR}/empty.cc)
  target_precompile_headers(${headers} PRIVATE <algorithm> <chrono> <deque> <fmt/core.h> <functional> <map> <memory>
    <mutex> <nlohmann/json.hpp> <optional> <set> <span> <string> <thread> <tl/expected.hpp> <variant> <vector>)
endforeach()
target_compile_options(speed_headers PRIVATE ${for_speed})

# module(FOLDER DEPENDENCY...) makes src/FOLDER a library, named by the last part of its path. A module may include
# only what it depends on here; scripts/lint.py checks that. Plain library names let the linker pick the .a or the .so.
#
# The files of each folder are compiled as one unit, which parses the libraries' headers once instead of once per
# file. So two files of a folder cannot give the same name to two things, not even in an anonymous namespace.
function(module folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(gw_${name} STATIC ${sources})
  target_include_directories(gw_${name} PUBLIC src)
  target_link_libraries(gw_${name} PUBLIC ${ARGN})
  if(name IN_LIST speed_modules)
    target_compile_options(gw_${name} PRIVATE ${for_speed})
    target_precompile_headers(gw_${name} REUSE_FROM speed_headers)
  else()
    target_precompile_headers(gw_${name} REUSE_FROM common_headers)
  endif()
  set_target_properties(gw_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  list(FILTER sources EXCLUDE REGEX "_json\\.cc$") # slow to compile, and seldom changed
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH parent)
    cmake_path(GET parent FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# The kubelet's gRPC interfaces. Lint needs their headers, and builds only kubelet_api_sources.
find_package(PkgConfig REQUIRED)
pkg_check_modules(GRPC REQUIRED grpc++ protobuf)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_PLUGIN grpc_cpp_plugin REQUIRED)
set(generated ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
foreach(proto src/outputs/device_plugin/deviceplugin.proto src/sources/workloads/podresources.proto)
  cmake_path(GET proto STEM api)
  cmake_path(GET proto PARENT_PATH folder)
  set(outputs ${generated}/${api}.pb.cc ${generated}/${api}.grpc.pb.cc)
  add_custom_command(OUTPUT ${outputs} ${generated}/${api}.pb.h ${generated}/${api}.grpc.pb.h
    COMMAND ${PROTOC} -I${CMAKE_SOURCE_DIR}/${folder} --cpp_out=${generated} --grpc_out=${generated}
            --plugin=protoc-gen-grpc=${GRPC_PLUGIN} ${api}.proto
    DEPENDS ${proto})
  list(APPEND api_sources ${outputs})
endforeach()
add_custom_target(kubelet_api_sources DEPENDS ${api_sources})
add_library(kubelet_api STATIC ${api_sources})
add_dependencies(kubelet_api kubelet_api_sources)
target_compile_options(kubelet_api PRIVATE -w)
target_include_directories(kubelet_api SYSTEM INTERFACE ${generated})
target_link_libraries(kubelet_api PUBLIC "$<IF:$<BOOL:${GPUWITNESS_STATIC}>,${GRPC_STATIC_LIBRARIES},${GRPC_LIBRARIES}>")

pkg_check_modules(TIME_ZONES REQUIRED absl_time)

include(cmake/built_in.cmake)
include(cmake/languages.cmake)

module(base fmt yaml-cpp built_in)
module(model gw_base)
module(catalog gw_model)
target_include_directories(gw_catalog PRIVATE ${generated})
module(health gw_catalog)
module(platform/os gw_base Threads::Threads)
module(platform/archive gw_os archive nettle zstd lzma bz2 z)
module(platform/net gw_archive ssl crypto)
module(platform/sqlite gw_net sqlite3)
module(platform/kube_api gw_model gw_net)
module(sources/kernel_log gw_model gw_archive re2)
module(sources/gpu gw_model gw_archive expat)
module(sources/host gw_gpu gw_net)
module(sources/workloads gw_kube_api kubelet_api)
module(sources/cloud gw_model gw_net)
module(ledger gw_health gw_sqlite)
module(alerting gw_catalog gw_sqlite ${TIME_ZONES_STATIC_LIBRARIES})
file(GLOB chat_services CONFIGURE_DEPENDS src/alerting/channels/*.cc) # too small for a unit of their own
set_source_files_properties(${chat_services} PROPERTIES UNITY_GROUP alerting)
module(outputs/common gw_catalog gw_os)
module(outputs/compat gw_common gw_net)
module(outputs/http gw_compat)
module(outputs/device_plugin gw_common gw_workloads kubelet_api)
module(outputs/node_conditions gw_common gw_kube_api)
module(outputs/slurm gw_common gw_net)
module(apps/agent gw_kernel_log gw_host gw_workloads gw_cloud gw_ledger gw_alerting gw_http gw_device_plugin
  gw_node_conditions gw_slurm)
module(apps/gateway gw_alerting gw_http)
module(apps/remediate gw_kube_api)
module(apps/tools gw_agent)
module(apps/scan gw_tools)
module(apps/verify gw_tools)
module(cli gw_agent gw_gateway gw_remediate gw_scan gw_tools gw_verify)
target_compile_definitions(gw_cli PRIVATE GPUWITNESS_VERSION="${PROJECT_VERSION}")

add_executable(gpuwitness src/cli/main.cc)
target_link_libraries(gpuwitness PRIVATE gw_cli)
include(cmake/install.cmake)

if(GPUWITNESS_TESTS)
  # test_program(NAME FOLDER LIBRARY...) builds the GoogleTest files of tests/FOLDER.
  function(test_program name folder)
    file(GLOB sources CONFIGURE_DEPENDS tests/${folder}/*.cc)
    add_executable(${name} EXCLUDE_FROM_ALL ${sources})
    target_include_directories(${name} PRIVATE tests)
    target_compile_options(${name} PRIVATE -O0 -U_FORTIFY_SOURCE) # they compile three times as fast
    target_precompile_headers(${name} PRIVATE <algorithm> <chrono> <fmt/core.h> <gmock/gmock.h> <tl/expected.hpp>)
    target_link_libraries(${name} PRIVATE ${ARGN} gmock gtest_main gtest)
  endfunction()
  test_program(judge_tests judge gw_health gw_kernel_log) # neither gRPC nor Beast, so it is quick to build
  test_program(unit_tests unit fuzz_targets)

  # What NVIDIA's real nvidia-smi runs over in the tests. It is loaded by that program, so it takes none of our flags.
  add_library(stub_nvml SHARED EXCLUDE_FROM_ALL tests/tools/stub_nvml/node.cc tests/tools/stub_nvml/nvml.cc)
  set_target_properties(stub_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY stub_nvml
    COMPILE_OPTIONS "-O1;-Wall;-Wextra;-Wno-missing-field-initializers" LINK_OPTIONS "")

  file(GLOB simulation_sources CONFIGURE_DEPENDS tests/sim/*.cc)
  add_executable(simulation EXCLUDE_FROM_ALL ${simulation_sources})
  target_link_libraries(simulation PRIVATE gw_cli)

  add_library(fuzz_targets STATIC EXCLUDE_FROM_ALL tests/fuzz/targets.cc)
  target_include_directories(fuzz_targets PUBLIC tests)
  target_compile_options(fuzz_targets PRIVATE -O0 -U_FORTIFY_SOURCE)
  target_link_libraries(fuzz_targets PUBLIC gw_cli)
  add_executable(fuzzer EXCLUDE_FROM_ALL tests/fuzz/main.cc) # links only with the preset fuzz
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
endif()
