#include <unistd.h>

#include <cstdlib>

#include "apps/agent/agent.h"
#include "apps/tools/demo_story.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"

namespace gpuwitness::cli {
namespace {

constexpr Duration kDefaultPace = 600ms;  // for one minute of the story
constexpr Duration kServingAfterStory = 10s;

// Prints each caption when its time has come, followed by what the real agent made of that part of the story. The
// agent calls it with every report, on its health thread.
class ScenePrinter {
 public:
  ScenePrinter(std::vector<tools::Scene> scenes, std::string epilogue)
      : scenes_(std::move(scenes)), epilogue_(std::move(epilogue)) {}

  void operator()(const Report& report, const health::Changes& changes) {
    if (report.gpus.empty() || next_scene_ == scenes_.size()) return;
    note_verdicts(changes);
    if (report.at < scenes_[next_scene_].at) return;
    print_scene(scenes_[next_scene_], report);
    ++next_scene_;
    if (next_scene_ == scenes_.size()) print("\n" + epilogue_);
  }

 private:
  void note_verdicts(const health::Changes& changes) {
    for (const Incident& incident : changes.opened) {
      unprinted_verdicts_ +=
          fmt::format("  gpuwitness: {}, {}: {}\n", styled(incident.severity), headline(incident), incident.summary);
    }
    for (const Incident& incident : changes.closed) {
      unprinted_verdicts_ += fmt::format("  gpuwitness: {}: {}\n", headline(incident), incident_state(incident));
    }
  }

  void print_scene(const tools::Scene& scene, const Report& report) {
    const std::string caption = fmt::format("Minute {}. {}", (scene.at - scenes_.front().at) / 1min, scene.caption);
    print(fmt::format("\n{}\n{}", styled(caption, Style::kBold), unprinted_verdicts_));
    unprinted_verdicts_.clear();
    if (scene.shows_status) {
      print("\n" + describe(report));
    } else {
      print(fmt::format("  gpuwitness: the node is {}, with {} open\n", styled(report.health),
                        counted(report.incidents.size(), "incident")));
    }
  }

  std::vector<tools::Scene> scenes_;
  std::string epilogue_;
  size_t next_scene_ = 0;
  std::string unprinted_verdicts_;
};

// The agent's usual address, or any free port if a real agent has that one.
net::Address demo_address(const Arguments& arguments) {
  if (arguments.is_flag(opt::kListen)) return arguments.address(opt::kListen);
  net::Address usual{"127.0.0.1", 15133};
  const bool is_free = net::listen_tcp(usual, os::RetryWindow(0s)).has_value();
  return is_free ? usual : net::Address{"127.0.0.1", 0};
}

int play_demo(const Arguments& arguments, const std::string& folder) {
  const Duration pace =
      arguments.is_flag(opt::kInterval) ? arguments.duration(opt::kInterval).value_or(kDefaultPace) : kDefaultPace;
  tools::DemoStory story = tools::make_demo_story(os::now().wall);
  agent::Options options{.listen = demo_address(arguments), .state_dir = folder, .kernel_log = "none"};
  options.hardware.interval = pace;
  options.health = {.node = "demo-node", .replay = true};
  options.run_for = arguments.duration(opt::kFor);
  const bool on_terminal = ::isatty(STDOUT_FILENO) == 1;
  if (!options.run_for && !on_terminal) options.run_for = pace * std::ssize(story.frames) + kServingAfterStory;
  options.watcher = ScenePrinter(
      std::move(story.scenes),
      fmt::format(
          "That was a replay. The agent plays it again on its page{}; try\n  gpuwitness history --state-dir {}\n",
          options.run_for ? " for a moment" : " until Ctrl-C", sanitize(folder)));
  options.replay_again_after = kServingAfterStory;
  options.replay = [frames = std::move(story.frames)](const gpu::FrameSink& sink) {
    for (const Frame& frame : frames) {
      if (!sink(frame)) return;
    }
  };
  print("A replay of a made-up node, through the real agent. It skips through half an hour.\n");
  const auto ran = agent::run(std::move(options));
  return ran ? 0 : report_error(ran.error(), kExitFailed);
}

// Only flags count here. The environment may name the real agent's folder, address and interval.
int demo(const Arguments& arguments) {
  if (arguments.is_flag(opt::kStateDir)) return play_demo(arguments, arguments.text(opt::kStateDir));
  std::string folder = os::join_path(os::environment("TMPDIR").value_or("/tmp"), "gpuwitness-demo-XXXXXX");
  if (::mkdtemp(folder.data()) == nullptr)
    return report_error(os::system_failure("create", folder).value(), kExitFailed);
  const int status = play_demo(arguments, folder);
  ::unlink(os::join_path(folder, "lock").c_str());  // a replay stores nothing else
  ::rmdir(folder.c_str());
  return status;
}

}  // namespace

Command demo_command() {
  return {.name = "demo",
          .summary = "Replay a slow GPU, a failure and the recovery; needs no GPU and no root",
          .options = {&opt::kListen, &opt::kStateDir, &opt::kInterval, &opt::kFor, &opt::kLogLevel},
          .run = demo,
          .footer =
              "On a terminal it repeats until Ctrl-C; otherwise it ends 10s after the story. --interval is the time\n"
              "that one minute of the story takes, and here defaults to 600ms."};
}

}  // namespace gpuwitness::cli
