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
  kUnknownName,  // well-formed JSON names a kind, reading or the like that only a later release knows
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

// Hands the error of `result` on to a caller that returns another type.
template <class T>
tl::unexpected<Error> propagate(const Result<T>& result) {
  return tl::unexpected(result.error());
}

}  // namespace gpuwitness
