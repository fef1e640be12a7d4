#include "apps/tools/diff.h"

#include <algorithm>

#include "base/text.h"
#include "model/changes.h"
#include "platform/os/log.h"
#include "sources/gpu/recording.h"

namespace gpuwitness::tools {
namespace {

Result<> for_each_frame(const std::string& path, const std::function<void(Frame)>& on_frame) {
  const auto end = gpu::read_recording(path, [&](Frame frame) {
    on_frame(std::move(frame));
    return true;
  });
  if (!end) return propagate(end);
  if (end->cut_off) os::log("{}: its last snapshot is cut off, and left out", sanitize(path));
  return {};
}

// Compares each frame with the one before it.
class FrameComparer {
 public:
  void add(Frame frame) {
    if (frame.replay) difference_.replay = true;
    if (previous_) {
      if (frame.at < previous_->at) os::log("the snapshot of {} comes after a newer one", format_time(frame.at));
      std::ranges::move(compare(*previous_, frame), std::back_inserter(difference_.changes));
    }
    previous_ = std::move(frame);
  }

  const Difference& difference() const { return difference_; }

 private:
  std::optional<Frame> previous_;
  Difference difference_;
};

}  // namespace

Result<Frame> read_last_frame(const std::string& path) {
  Frame last;
  const auto read = for_each_frame(path, [&](Frame frame) { last = std::move(frame); });
  if (!read) return propagate(read);
  return last;
}

Result<Difference> diff_recording(const std::string& path) {
  FrameComparer comparer;
  const auto read = for_each_frame(path, [&](Frame frame) { comparer.add(std::move(frame)); });
  if (!read) return propagate(read);
  return comparer.difference();
}

Result<Difference> diff_snapshots(const std::string& from_path, const std::string& to_path) {
  FrameComparer comparer;
  for (const std::string& path : {from_path, to_path}) {
    auto frame = read_last_frame(path);
    if (!frame) return propagate(frame);
    comparer.add(std::move(*frame));
  }
  return comparer.difference();
}

}  // namespace gpuwitness::tools
