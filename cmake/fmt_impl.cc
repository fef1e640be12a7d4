// Debian has no libfmt.a, so a static build compiles the library's own source here.
#include <fmt/format-inl.h>

namespace fmt::detail {
template auto thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template char decimal_point_impl<char>(locale_ref);
}  // namespace fmt::detail
