// Small file operations. Any thread may call them, and each can block on the file system.
// Errors read "cannot VERB PATH: REASON".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "platform/os/fd.h"

namespace gpuwitness::os {

std::string error_text(int error_number);
// "cannot `verb` `path`: " and the text of errno.
tl::unexpected<Error> system_failure(std::string_view verb, std::string_view path);

std::string join_path(std::string_view folder, std::string_view name);
std::string parent_of(std::string_view path);
std::string base_name(std::string_view path);
bool exists(const std::string& path);
// Like exists(), but a symbolic link counts wherever it leads.
bool has_entry(const std::string& path);
// Whether `path` exists for a process whose root is `root`, so that an absolute link on the way leads there too. Before
// Linux 5.6, such a link is followed from this process's root.
bool exists_under(const std::string& root, const std::string& path);
// Differs between a file and one made later in its place; empty if there is none.
std::string file_identity(const std::string& path);
bool is_folder(const std::string& path);

Result<Fd> open_for_reading(const std::string& path, int more_flags = 0);
// Up to `limit` bytes from the start of a file.
Result<std::string> read_start(const std::string& path, size_t limit);
// All the bytes of a file, which may have at most `limit`.
Result<std::string> read_file(const std::string& path, size_t limit);
// The bytes of a token or password, without the white space around them. Nothing is decoded, so UTF-16 and a byte
// order mark are refused. An error never repeats the content.
Result<std::string> read_secret(const std::string& path, size_t limit);

// The trimmed content of a small file in sysfs or procfs; nothing if it is absent, unreadable or empty.
std::optional<std::string> read_value(const std::string& path);
// Empty if `path` is not a symbolic link.
std::string link_target(const std::string& path);
// The path with all links resolved; empty if it does not exist.
std::string real_path(const std::string& path);
// The last part of a symbolic link's target; empty if there is none.
std::string link_name(const std::string& path);
// Sorted, without "." and "..".
Result<std::vector<std::string>> list_folder(const std::string& path);
Result<std::vector<std::string>> list_folder_unsorted(const std::string& path);
Result<> make_folders(const std::string& path, mode_t mode);
// Readers see the old content or the new, never a part.
Result<> replace_file(const std::string& path, std::string_view content, mode_t mode = 0666);
// Leaves errno set when it returns false.
bool write_all(int fd, std::string_view data);

std::optional<std::string> environment(const std::string& variable);
std::string host_name();
// Empty if its file under `host_root` is absent.
std::string boot_id(const std::string& host_root);
// The first executable file called `name` in a folder of $PATH.
std::optional<std::string> find_program(std::string_view name);

}  // namespace gpuwitness::os
