// How functions return the failures that are expected. Exceptions stay inside the file that calls a library.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <tl/expected.hpp>
#include <utility>

namespace gpuwitness {

// For the few failures that a caller must tell from the others.
enum class ErrorCode : uint8_t {
  kOther,
  kInvalidArgument,  // the request itself is wrong
  kNotFound,         // what the request names does not exist
  kConflict,         // someone else changed it first; read it again and retry
  kForbidden,        // this user or token may not do it
  kUnavailable,      // the other side cannot be reached, or did not answer in time
  kUnknownName,      // well-formed JSON names a kind, reading or the like that only a later release knows
  kUndecodable,      // a file is not in an encoding of text that can be read

  // Why no GPU answers. `doctor` has a remedy for each.
  kDriverNotInstalled,    // nvidia-smi is under none of the roots where a driver is installed
  kDriverNotLoaded,       // the kernel module is absent
  kDriverMismatch,        // the library and the kernel module are of different releases
  kDriverLibraryMissing,  // nvidia-smi cannot find libnvidia-ml
  kDriverInaccessible,    // the library cannot open the driver's devices
  kDriverHangs,           // nvidia-smi did not return
  kDriverHasNoGpu,        // it works, and lists nothing
  kGpuLost,               // the driver cannot reach a GPU that it knows
  kCannotRunInsideRoot,   // nvidia-smi does not start inside the driver's root
  kCannotRunOutsideRoot,  // it does not start with this system's C library
  kTegrastatsFailed,      // on a Jetson
};

// An expected failure, worded for the operator: the cause first, then the next step.
struct Error {
  std::string message;
  ErrorCode code = ErrorCode::kOther;
};

template <class T = void>
using Result = tl::expected<T, Error>;

template <class... Args>
tl::unexpected<Error> fail(fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Error{fmt::format(format, std::forward<Args>(args)...)});
}

template <class... Args>
tl::unexpected<Error> fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Error{fmt::format(format, std::forward<Args>(args)...), code});
}

// Hands the error of `result` on to a caller that returns another type.
template <class T>
tl::unexpected<Error> propagate(const Result<T>& result) {
  return tl::unexpected(result.error());
}

}  // namespace gpuwitness
