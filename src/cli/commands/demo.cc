#include <cstdlib>
#include <utility>

#include "apps/agent/agent.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/demo_story.h"
#include "cli/describe.h"
#include "cli/terminal.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"

namespace gpuwitness::cli {
namespace {

constexpr Duration kPace = 600ms;  // per minute of the story
constexpr Duration kLingering = 10s;

// Prints each caption when its time has come, and what the real agent made of it.
class Storyteller {
 public:
  Storyteller(std::vector<Scene> scenes, std::string closing_words)
      : scenes_(std::move(scenes)), closing_words_(std::move(closing_words)) {}

  void operator()(const Report& report, const health::Changes& changes) {
    if (report.gpus.empty()) return;
    std::string verdicts;
    for (const Incident& one : changes.opened) {
      verdicts += fmt::format("  gpuwitness: {}, {}: {}\n", styled(one.severity), headline(one), one.summary);
    }
    for (const Incident& one : changes.closed) {
      verdicts += fmt::format("  gpuwitness: {} after {}, by {}: {}\n", styled("closed", Style::kGreen),
                              format_duration(one.closed.value_or(report.at) - one.opened),
                              name(one.closed_by.value_or(ClosedBy::kOperator)), headline(one));
    }
    held_ += verdicts;
    if (next_ == scenes_.size() || report.at < scenes_[next_].at) return;
    const Scene& scene = scenes_[next_++];
    print(fmt::format(
        "\n{}\n{}",
        styled(fmt::format("Minute {}. {}", (scene.at - scenes_[0].at) / 1min, scene.caption), Style::kBold),
        std::exchange(held_, {})));
    if (scene.shows_status) {
      print("\n" + describe(report));
    } else {
      print(fmt::format("  gpuwitness: the node is {}, with {} open\n", styled(report.health),
                        counted(report.incidents.size(), "incident")));
    }
    if (next_ == scenes_.size()) print("\n" + closing_words_);
  }

 private:
  std::vector<Scene> scenes_;
  std::string closing_words_;
  size_t next_ = 0;
  std::string held_;
};

int demo(const Arguments& arguments) {
  const Duration pace = arguments.is_flag(opt::kInterval) ? arguments.duration(opt::kInterval).value_or(kPace) : kPace;
  DemoStory story = make_demo_story(os::now().wall - 32min);
  // Never the real agent's folder, even if the environment names it.
  const bool own_folder = !arguments.is_flag(opt::kStateDir);
  std::string folder = own_folder ? os::join_path(os::environment("TMPDIR").value_or("/tmp"), "gpuwitness-demo-XXXXXX")
                                  : arguments.text(opt::kStateDir);
  if (own_folder && ::mkdtemp(folder.data()) == nullptr)
    return report_error(os::system_failure("create", folder).value(), kExitFailed);

  agent::Options options{.listen = {"127.0.0.1", 0}, .state_dir = folder, .kernel_log = "none"};
  net::Address usual =
      arguments.is_flag(opt::kListen) ? arguments.address(opt::kListen) : net::Address{"127.0.0.1", 15133};
  if (arguments.is_flag(opt::kListen) || net::listen_tcp(usual, os::RetryWindow(0s))) options.listen = usual;
  options.hardware.interval = pace;
  options.health = {.node = "demo-node", .replay = true};
  options.run_for = arguments.duration(opt::kFor);
  const bool attended = ::isatty(STDOUT_FILENO) == 1;
  if (!options.run_for && !attended) options.run_for = pace * std::ssize(story.frames) + kLingering;
  options.watcher = Storyteller(
      std::move(story.scenes),
      fmt::format("That was a replay. The agent still serves it{}; try\n  gpuwitness history --state-dir {}\n",
                  options.run_for ? " for a moment" : " until Ctrl-C", sanitize(folder)));
  options.replay = [frames = std::move(story.frames)](const gpu::FrameSink& sink) {
    for (const Frame& frame : frames) {
      if (!sink(frame)) return;
    }
  };
  print("A replay of a made-up node, through the real agent. It skips through half an hour.\n");
  const auto ran = agent::run(std::move(options));
  if (own_folder) {
    ::unlink(os::join_path(folder, "lock").c_str());
    ::rmdir(folder.c_str());
  }
  return ran ? 0 : report_error(ran.error(), kExitFailed);
}

}  // namespace

Command demo_command() {
  return {.name = "demo",
          .summary = "Replay a GPU failure and its recovery; needs no GPU and no root",
          .options = {&opt::kListen, &opt::kStateDir, &opt::kInterval, &opt::kFor, &opt::kLogLevel},
          .run = demo,
          .footer =
              "On a terminal it serves until Ctrl-C; otherwise it ends 10s after the story. --interval is the time\n"
              "that one minute of the story takes, and here defaults to 600ms."};
}

}  // namespace gpuwitness::cli
